"""The status by dulwich, for a system without git.

`dulwich.porcelain.status` would run content filters, so its parts are called one by one.
"""

import os
from collections.abc import Iterable

import attrs
from dulwich import porcelain
from dulwich.index import ConflictedIndexEntry, Index, IndexEntry, get_unstaged_changes
from dulwich.objects import S_ISGITLINK, Blob, ObjectID
from dulwich.refs import Ref
from dulwich.repo import Repo

from hagicode_git._control import Control
from hagicode_git._state import Repository


def with_approximate_status(repository: Repository, control: Control) -> Repository:
    with Repo(control.path) as repo:
        index = repo.open_index()
        conflicts = {path for path, entry in index.items() if isinstance(entry, ConflictedIndexEntry)}
        untracked = _untracked(repo, index)
        for path in conflicts:
            del index[path]  # In memory only. The comparisons below raise on a conflict.
        staged = {os.fsencode(path) for paths in porcelain.get_tree_changes(repo, index).values() for path in paths}
        upstream, target = _upstream(repository, control, repo)
        ahead = behind = None
        if repository.commit and target:
            head = ObjectID(repository.commit.encode())
            ahead, behind = _count(repo, head, target), _count(repo, target, head)
        return attrs.evolve(
            repository,
            upstream=upstream,
            ahead=ahead,
            behind=behind,
            staged=_names(staged - conflicts),
            unstaged=_names(_unstaged(repo, index)),
            untracked=_names(untracked),
            conflicts=_names(conflicts),
            approximate=True,
        )


def _names(paths: Iterable[bytes | str]) -> tuple[str, ...]:
    return tuple(sorted(map(os.fsdecode, paths)))


def _untracked(repo: Repo, index: Index) -> list[str]:
    paths = porcelain.get_untracked_paths(
        repo.path, repo.path, index, exclude_ignored=True, untracked_files="normal", repo=repo
    )
    names = (path.replace(os.sep, "/") for path in paths)
    return [name for name in names if os.fsencode(name.rstrip("/")) not in index]  # It lists submodules too.


def _unstaged(repo: Repo, index: Index) -> list[bytes]:
    entries = {path: entry for path, entry in index.items() if isinstance(entry, IndexEntry)}

    def as_committed(blob: Blob, path: bytes) -> Blob:
        if blob.get_id(repo.object_format) == entries[path].sha:
            return blob
        return Blob.from_string(blob.data.replace(b"\r\n", b"\n"))

    # dulwich calls even a clean submodule changed. The scan lists each one by itself.
    return [
        path for path in get_unstaged_changes(index, repo.path, as_committed) if not S_ISGITLINK(entries[path].mode)
    ]


def _upstream(repository: Repository, control: Control, repo: Repo) -> tuple[str | None, ObjectID | None]:
    section = (b"branch", os.fsencode(repository.branch or ""))
    remote, merge = control.setting(section, b"remote"), control.setting(section, b"merge")
    if not merge or remote not in (".", *(known.name for known in repository.remotes)):
        return None, None
    branch = merge.removeprefix("refs/heads/")
    name, ref = (branch, merge) if remote == "." else (f"{remote}/{branch}", f"refs/remotes/{remote}/{branch}")
    return name, repo.refs.follow(Ref(os.fsencode(ref)))[1]


def _count(repo: Repo, tip: ObjectID, base: ObjectID) -> int:
    return sum(1 for _ in repo.get_walker([tip], [base]))
