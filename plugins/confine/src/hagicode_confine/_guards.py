"""Decides what in the writable folders must stay as it is."""

import os
import re
import sys
from collections.abc import Iterator, Sequence

from hagicode_confine._git import Repository, paths_that_run, repository_around, repository_at, unfilled_submodules
from hagicode_confine._paths import children, is_within_any, parents, trace
from hagicode_confine._scan import scan

_IS_A_FILE = re.compile(r".\.(jsonc?|ya?ml|toml|lua|el|md|[cm]?[jt]s)$|^\.env|(rc|profile|env|modules)$")
_BULK_OF_GIT = frozenset({"objects", "refs", "logs", "lfs", "annex", "rr-cache"})


class Guards:
    """`present` paths become read-only. `absent` ones, each with whether it is a folder, need a placeholder first.

    A link cannot be mounted on, so `links` are only watched. What they lead to is among the others.
    """

    def __init__(self, workspace: str, granted: Sequence[str], home: str, names: Sequence[str]) -> None:
        self.present: set[str] = set()
        self.absent: dict[str, bool] = {}
        self.links: dict[str, str] = {}
        self.repository = repository_around(workspace)
        self._workspace, self._granted, self._home, self._names = workspace, granted, home, names
        self._writable = [workspace, *granted]
        found = scan(workspace, names, [home])
        self.special, self._known = found.special, {*found.guarded}
        self.present.update(found.closed)
        for name in names:
            self._add(f"{workspace}/{name}", not _IS_A_FILE.search(os.path.basename(name)))
        for path in found.guarded:
            self._add(path, not _IS_A_FILE.search(os.path.basename(path)))
        tops = {os.path.dirname(path) for path in found.guarded if path.endswith("/.git")}
        for repository in filter(None, {self.repository, *map(repository_at, tops)}):
            self._add_repository(repository)
        for path in _run_by_the_host():
            if os.path.exists(path) and os.path.realpath(path) != workspace:
                self._add(path, True, is_searched=False)

    def supply(self, name: str) -> None:
        """A blank file for the CLI to find, even in a folder that is guarded already."""
        if name == ".git" and self.repository:
            return  # A blank file would stop the user's own Git in this subfolder.
        path = f"{self._workspace}/{name}"
        if not os.path.lexists(path) and is_within_any(end := trace(path)[0], [self._workspace]):
            self.absent[end] = False

    def _add_repository(self, repository: Repository) -> None:
        self._add(repository.own, True)
        self._add(repository.common, True)
        is_nested = repository != self.repository
        for path, is_folder in dict(paths_that_run(repository, self._writable, is_nested=is_nested)).items():
            self._add(path, is_folder)
        if not is_nested or os.path.exists(f"{repository.top}/.gitmodules"):
            for path in unfilled_submodules(repository, self._writable):
                self._add(path, True, is_searched=False)

    def _add(self, path: str, is_folder: bool, *, is_searched: bool = True) -> None:
        if path in self._granted:
            return
        end, links = trace(path)
        self.links |= {link: text for link, text in links.items() if self._can_change(link)}
        if not self._can_change(end) or end in self._granted:
            return
        if os.path.lexists(end):
            self.present.add(end)
            for link in _links_in(end) if is_searched else ():
                self._add(link, False)
        elif os.path.isdir(nearest := next(filter(os.path.lexists, parents(end)))):
            self.absent[end] = is_folder
        else:
            self.present.add(nearest)  # A file, which could make way for a folder.

    def _can_change(self, path: str) -> bool:
        """Whether it is writable, and not guarded already."""
        for step in (path, *parents(path)):
            if step in self.present:
                return False
            if step in self._writable:
                return True
        return False

    def newcomers(self) -> list[str]:
        """Guarded names that have turned up where no placeholder could be: in a subfolder."""
        found = scan(self._workspace, self._names, [self._home])
        fresh = {*found.guarded, *found.closed} - self._known - self.present - self.absent.keys()
        self._known |= fresh
        return sorted(path for path in fresh if not is_within_any(path, self._granted))


def _links_in(folder: str) -> Iterator[str]:
    entries = children(folder)
    skipped = _BULK_OF_GIT if any(entry.name == "HEAD" for entry in entries) else {"node_modules", "worktrees"}
    for entry in entries:
        if entry.is_symlink():
            yield entry.path
        elif entry.name not in skipped and entry.is_dir():
            yield from _links_in(entry.path)


def _run_by_the_host() -> list[str]:
    """This very program may be installed in the workspace, and it starts others by their names."""
    return [sys.prefix, *filter(os.path.isabs, os.environ.get("PATH", "").split(os.pathsep))]
