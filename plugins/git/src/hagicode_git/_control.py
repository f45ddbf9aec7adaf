"""Reads a repository's control folder with dulwich: refs, remotes and the operation in progress.

This avoids `dulwich.repo.Repo`, which is slow to import, refuses extensions that git accepts, and may write on
opening a reftable.
"""

import os
from pathlib import Path

import attrs
from dulwich.config import ConfigFile
from dulwich.objects import valid_hexsha
from dulwich.refs import HEADREF, DiskRefsContainer

from hagicode_git._masking import masked
from hagicode_git._state import Kind, Operation, Remote, Repository

# In order: a rebase that stops at a merge commit has MERGE_HEAD too, and anything may happen during a bisect.
_MARKERS: dict[str, Operation] = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
    "BISECT_LOG": "bisect",
}


@attrs.frozen
class Control:
    """`folder` is this work tree's own; `common` is the one that linked worktrees share."""

    path: Path
    folder: Path
    common: Path
    config: ConfigFile

    @classmethod
    def open(cls, path: Path) -> "Control":
        folder = path / ".git"
        if folder.is_file():
            before, found, target = folder.read_bytes().rstrip(b"\r\n").partition(b"gitdir: ")
            if before or not found:
                raise ValueError(".git is a file that does not start with 'gitdir: '")
            folder = (path / os.fsdecode(target)).resolve()
            if not folder.is_dir():
                raise ValueError(f".git points to {folder}, which is gone")
        elif not os.path.lexists(folder):
            folder = path
        pointer = folder / "commondir"
        common = folder / os.fsdecode(pointer.read_bytes().rstrip(b"\r\n")) if pointer.is_file() else folder
        # git would pass over such a folder, and answer for a repository further up.
        if not ((folder / "HEAD").is_file() and (common / "objects").is_dir() and (common / "refs").is_dir()):
            raise ValueError("not a Git repository: HEAD, objects or refs is missing")
        config = common / "config"
        return cls(path, folder, common, ConfigFile.from_path(config) if config.exists() else ConfigFile())

    @property
    def has_reftable(self) -> bool:
        return self.setting((b"extensions",), b"refstorage") == "reftable"

    def setting(self, section: tuple[bytes, ...], name: bytes) -> str | None:
        try:
            return os.fsdecode(self.config.get(section, name))
        except KeyError:
            return None

    def remote_sections(self) -> list[tuple[bytes, ...]]:
        return [section for section in self.config.sections() if len(section) == 2 and section[0].lower() == b"remote"]

    def read(self) -> Repository:
        """All but the changes and the upstream. The HEAD of a reftable is left for git to fill in."""
        branch, commit = (None, None) if self.has_reftable else self._head()
        remotes = tuple(filter(None, map(self._remote, self.remote_sections())))
        return Repository(
            path=self.path,
            kind=self._kind(),
            branch=branch,
            commit=commit,
            remotes=remotes,
            operation=self._operation(),
        )

    def _head(self) -> tuple[str | None, str | None]:
        names, commit = DiskRefsContainer(self.common, self.folder).follow(HEADREF)
        is_valid = valid_hexsha(commit) if commit else len(names) > 1 and names[-1].startswith(b"refs/")
        if not is_valid or (not commit and (self.common / os.fsdecode(names[-1])).is_file()):
            raise ValueError(f"{os.fsdecode(names[-1])} is corrupt")
        branch = os.fsdecode(names[-1]).removeprefix("refs/heads/") if len(names) > 1 else None
        return branch, commit.decode() if commit else None

    def _remote(self, section: tuple[bytes, ...]) -> Remote | None:
        # Of several URLs, git fetches from the first.
        urls = {name.lower(): masked(os.fsdecode(value)) for name, value in reversed(list(self.config.items(section)))}
        if b"url" not in urls:
            return None
        return Remote(name=masked(os.fsdecode(section[1])), url=urls[b"url"], push_url=urls.get(b"pushurl"))

    def _kind(self) -> Kind:
        if self.folder != self.common:
            return "worktree"
        if self.folder == self.path or (self.setting((b"core",), b"bare") or "").lower() in ("true", "yes", "on", "1"):
            return "bare"
        is_module = "modules" in self.folder.parent.parts and self.setting((b"core",), b"worktree")
        return "submodule" if is_module else "repository"

    def _operation(self) -> Operation | None:
        names = os.listdir(self.folder)
        marker = next((name for name in _MARKERS if name in names), None)
        if marker == "rebase-apply" and (self.folder / marker / "applying").exists():
            return "am"
        if marker == "sequencer":  # Between two commits of a series.
            todo = self.folder / marker / "todo"
            return None if not todo.is_file() else "revert" if todo.read_bytes()[:6] == b"revert" else "cherry-pick"
        return _MARKERS[marker] if marker else None
