"""Walks a folder for repositories."""

import collections
import fnmatch
import logging
import os
from collections.abc import Callable, Collection
from pathlib import Path

from hagicode import InvalidOption

log = logging.getLogger("hagicode.git")

DEFAULT_DEPTH = 5
DEFAULT_SKIP = ("node_modules", ".venv", "dist", "bin", "obj")


def find_repositories(
    root: str | os.PathLike[str] = ".",
    *,
    depth: int = DEFAULT_DEPTH,
    skip: Collection[str] = DEFAULT_SKIP,
    follow_links: bool = False,
    on_unreadable: Callable[[OSError], object] | None = None,
) -> list[Path]:
    """The absolute, sorted paths of the repositories at most `depth` levels under `root`, broken ones included.

    `skip` holds folder names or glob patterns. A folder that cannot be listed goes to `on_unreadable`, or to the log.
    """
    if not os.path.isdir(root):
        raise InvalidOption(f"{os.fspath(root)} is not a folder. Check the path.")
    if depth < 0:
        raise InvalidOption(f"depth must be 0 or more, not {depth}.")
    if isinstance(skip, str):
        raise InvalidOption(f"Give skip as a list of names, such as [{skip!r}].")
    found: list[Path] = []
    seen: set[str] = set()
    # Links wait until last, so that a repository is listed under its own name where it has one.
    folders = collections.deque([(str(absolute(root)), 0)])
    links: collections.deque[tuple[str, int]] = collections.deque()
    while folders or links:
        folder, level = (folders or links).popleft()
        if follow_links:
            if (real := os.path.realpath(folder)) in seen:
                continue
            seen.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            (on_unreadable or _log_unreadable)(error)
            continue
        if ".git" in entries:
            found.append(Path(folder))
        elif entries.keys() >= {"HEAD", "objects", "refs"}:
            found.append(Path(folder))
            continue  # A bare repository holds no others.
        if level < depth:
            for name in sorted(name for name, entry in entries.items() if _is_folder(entry, follow_links)):
                if name != ".git" and not any(fnmatch.fnmatch(name, pattern) for pattern in skip):
                    (links if entries[name].is_symlink() else folders).append((entries[name].path, level + 1))
    return sorted(found)


def absolute(path: str | os.PathLike[str]) -> Path:
    """Keeps the caller's spelling, except that only the file system knows where `..` leads after a link."""
    return Path(path).resolve() if ".." in Path(path).parts else Path(path).absolute()


def _is_folder(entry: os.DirEntry[str], follow_links: bool) -> bool:
    try:
        return entry.is_dir(follow_symlinks=follow_links)
    except OSError:  # A link to itself.
        return False


def _log_unreadable(error: OSError) -> None:
    log.warning("Skipped %r: %s", error.filename, error.strerror)
