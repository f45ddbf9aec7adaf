"""Paths that somebody else may have filled with links. They are text, since pathlib would slow every start."""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator

_MOST_LINKS = 40
_MOST_BYTES = 4 * 1024 * 1024


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder if folder == "/" else f"{folder}/")


def is_within_any(path: str, folders: Iterable[str]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def parents(path: str) -> Iterator[str]:
    while path != (path := os.path.dirname(path)):
        yield path


def trace(path: str) -> tuple[str, dict[str, str]]:
    """Where an absolute path leads, and each link on the way with its text."""
    here, links, hops = "", {}, 0
    ahead = path.split("/")[::-1]
    while ahead:
        if (name := ahead.pop()) == "..":
            here = here.rpartition("/")[0]
        elif name not in ("", "."):
            step = f"{here}/{name}"
            try:
                text = os.readlink(step) if hops < _MOST_LINKS else ""
            except OSError:
                text = ""
            if text:
                links[step], hops = text, hops + 1
                ahead += text.split("/")[::-1]
                here = "" if text.startswith("/") else here
            else:
                here = step
    return here or "/", links


def passes_through(path: str, folders: Iterable[str]) -> bool:
    end, links = trace(os.path.abspath(path))
    return any(is_within(step, folder) for folder in folders for step in (end, *links))


def identity(path: str) -> tuple[int, int] | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino


def children(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


def read_plain(path: str, folder: int | None = None, most: int = _MOST_BYTES) -> bytes | None:
    """The start of a regular file. A link, or a pipe that would block, gives `None`."""
    with contextlib.suppress(OSError):
        number = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            return os.read(number, most) if stat.S_ISREG(os.fstat(number).st_mode) else None
        finally:
            os.close(number)
    return None


def read_text(path: str) -> str:
    return os.fsdecode(read_plain(path) or b"").strip()


@contextlib.contextmanager
def opened_parent(path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """The folder of an absolute path, reached through no link, and the name in it."""
    *names, last = path[1:].split("/")
    folder = os.open("/", os.O_PATH)
    try:
        for name in names:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=folder)
            outer, folder = folder, os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(outer)
        yield folder, last
    finally:
        os.close(folder)


def replace_file(path: str, content: bytes, mode: int = 0o600) -> None:
    """In one step, and through no link."""
    with opened_parent(path, create=True) as (folder, name):
        draft = f".{name}.{os.urandom(4).hex()}"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder), "wb") as file:
            file.write(content)
        try:
            os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            os.unlink(draft, dir_fd=folder)
            raise
