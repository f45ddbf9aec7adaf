"""Looks for a file that a rule catches, also in the folders that a call goes through."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from hagicode_policy._files import File
from hagicode_policy._patterns.paths import below
from hagicode_policy._patterns.stars import Fit

MOST_ENTRIES = 50_000
_INDEX_HEADS = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")

_Entry = tuple[str, str | None]
"""A file, and its target if it is a link."""


class Survey:
    """For one decision. It lists each folder once, and at most `MOST_ENTRIES` in all, since the event loop waits."""

    def __init__(self) -> None:
        self._listings: dict[tuple[str, str | None], tuple[list[_Entry], bool]] = {}
        self._indexes: dict[str, list[str] | None] = {}
        self._room = MOST_ENTRIES

    def search(self, file: File, catches: Callable[[str, bool], bool]) -> tuple[Fit, str | None]:
        """Whether it is a file that `catches`, or a folder that holds one; and in that case, which."""
        is_folder = any(map(os.path.isdir, file.targets))
        if any(catches(form, is_folder) for form in {file.written, *file.targets}):
            return Fit.YES, None
        fit = Fit.NO
        for target in file.targets if is_folder and file.is_deep else ():
            if (key := (target, file.repository)) not in self._listings:
                self._listings[key] = self._list(*key)
            entries, is_whole = self._listings[key]
            for path, linked in entries:
                if (
                    catches(path, False)
                    or (file.written != target and catches(file.written + path[len(target) :], False))
                    or (linked and catches(linked, os.path.isdir(linked)))
                ):
                    return Fit.YES, path
            fit = fit if is_whole else Fit.MAYBE
        return fit, None

    def _list(self, folder: str, repository: str | None) -> tuple[list[_Entry], bool]:
        if repository is not None and repository not in self._indexes:
            self._indexes[repository] = _tracked(repository)
        if repository is not None and (tracked := self._indexes[repository]) is not None and self._room > 0:
            self._room -= len(tracked)
            return [(path, None) for path in tracked if below(path, folder) is not None], True
        entries: list[_Entry] = []
        for current in (folders := [folder]):
            with contextlib.suppress(OSError), os.scandir(current) as children:
                for child in children:
                    if self._room <= 0:
                        return entries, False
                    self._room -= 1
                    if child.is_dir(follow_symlinks=False):
                        folders.append(child.path)
                    else:
                        entries.append((child.path, os.path.realpath(child) if child.is_symlink() else None))
        return entries, True


def _tracked(top: str) -> list[str] | None:
    """The files in git's index, if it has the usual form. To ask git would run the repository's own programs."""
    try:
        store = Path(top, ".git")
        if store.is_file():
            store = Path(top, os.fsdecode(store.read_bytes()).removeprefix("gitdir:").strip())
        index = (store / "index").read_bytes() if (store / "index").is_file() else b""
    except (OSError, ValueError):
        return None
    count, at, paths = int.from_bytes(index[8:12]), 12, []
    if index[:8] not in _INDEX_HEADS or count > MOST_ENTRIES or any(store.glob("sharedindex.*")):
        return None
    for _ in range(count):
        flags = int.from_bytes(index[at + 60 : at + 62])
        start = at + (64 if flags & 0x4000 else 62)
        end = start + (flags & 0xFFF)
        if end == start or index.find(b"\0", start) != end or index[end - 1 : end] == b"/":
            return None
        paths.append(os.path.join(top, os.fsdecode(index[start:end])))
        at += (end - at + 8) & ~7
    return paths
