"""Where Git keeps a work tree's repository, and what in the work tree its settings would run."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hagicode import Unsupported
from hagicode_confine._paths import is_within_any, parents, read_text
from hagicode_confine._probe import find_trusted

_NAMES_A_COMMAND = re.compile(
    r"core\.(fsmonitor|sshcommand|editor|pager)|filter\..*\.(clean|smudge|process)|diff\.(external|.*\.(textconv|command))"
    r"|merge\..*\.driver|hook\..*\.command|credential\.(.*\.)?helper"
)
_GITLINK = re.compile(rb"\x00160000 [^\t]*\t([^\x00]*)")
_MAY_POINT_ELSEWHERE = re.compile(r"hookspath|fsmonitor|command|\[(include|filter|diff|merge)", re.IGNORECASE)


class Repository(NamedTuple):
    """`own` and `common` differ for a linked work tree."""

    top: str
    own: str
    common: str

    def is_vouched_for(self, writable: Sequence[str]) -> bool:
        """A checkout's `.git` file can name any repository. A real one names the work tree in return."""
        if is_within_any(self.own, writable):
            return False
        if self.own != self.common:
            named = os.path.realpath(os.path.join(self.own, read_text(f"{self.own}/gitdir")))
            return named == f"{self.top}/.git" and os.path.dirname(self.own) == f"{self.common}/worktrees"
        tree = re.search(r"^\s*worktree = (.*)$", read_text(f"{self.own}/config"), re.MULTILINE)
        return tree is not None and os.path.realpath(os.path.join(self.own, tree[1].strip('"'))) == self.top


def repository_at(top: str) -> Repository | None:
    pointer = read_text(own := f"{top}/.git")
    if "\0" in pointer:
        return None
    own = os.path.realpath(os.path.join(top, pointer[8:]) if pointer.startswith("gitdir: ") else own)
    if not os.path.lexists(f"{own}/HEAD") or "\0" in (common := read_text(f"{own}/commondir")):
        return None
    return Repository(top, own, os.path.realpath(os.path.join(own, common)))


def repository_around(folder: str) -> Repository | None:
    return next(filter(None, map(repository_at, (folder, *parents(folder)))), None)


def paths_that_run(repository: Repository, writable: Sequence[str], *, is_nested: bool) -> Iterator[tuple[str, bool]]:
    """Hooks, included settings and scripts, each with whether it is a folder."""
    if is_nested and not _MAY_POINT_ELSEWHERE.search(read_text(f"{repository.common}/config")):
        return  # Spares a process for each submodule.
    for origin, key, value in _settings(repository, writable):
        yield origin, False
        if key == "core.hookspath" and value:
            yield os.path.join(repository.top, os.path.expanduser(value)), True
        elif re.fullmatch(r"include(if\..*)?\.path", key) and value:
            yield os.path.join(os.path.dirname(origin), os.path.expanduser(value)), False
        elif _NAMES_A_COMMAND.fullmatch(key):
            words = [os.path.join(repository.top, word.strip("!'\"")) for word in value.split()]
            yield from ((path, False) for path in words if os.path.isfile(path))


def unfilled_submodules(repository: Repository, writable: Sequence[str]) -> list[str]:
    """Git would run by the settings of a repository that was planted in one, at the next `git status`."""
    listing = _ask_git(repository, writable, "-c", "core.fsmonitor=false", "ls-files", "--stage", "-z")
    paths = (os.path.join(repository.top, os.fsdecode(name)) for name in _GITLINK.findall(b"\0" + listing))
    return [path for path in paths if not os.path.lexists(f"{path}/.git")]


def _settings(repository: Repository, writable: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    fields = os.fsdecode(_ask_git(repository, writable, "config", "--list", "--show-origin", "--null")).split("\0")
    for origin, setting in zip(fields[::2], fields[1::2], strict=False):
        key, _, value = setting.partition("\n")
        yield os.path.join("/", origin.removeprefix("file:")), key, value


def _ask_git(repository: Repository, writable: Sequence[str], *words: str) -> bytes:
    if (git := find_trusted("git", writable)) is None:
        return b""
    argv = [str(git), f"--git-dir={repository.own}", *words]
    try:
        listing = subprocess.run(argv, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=False)
    except subprocess.TimeoutExpired:
        raise Unsupported(
            f"Git cannot read the settings in {repository.own}, so its hooks cannot be guarded."
        ) from None
    return listing.stdout
