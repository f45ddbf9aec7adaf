"""The folder in which a CLI keeps its conversations."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from hagicode._errors import InvalidOption

_NO_WAIT = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)  # Opening a FIFO would block.
_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _NO_WAIT


def is_plain_name(name: str) -> bool:
    """Whether this relative path, with slashes, stays below its folder on every system."""
    return not set(name) & set("\\:\0") and all(part.strip(". ") for part in name.split("/"))


class Store:
    """Reads and adds files below `root`, by relative names with slashes.

    No link leads out of `fence`, a folder above `root`: whoever wrote there may have planted one.
    """

    def __init__(self, root: Path, fence: Path | None = None) -> None:
        self.root = root
        self._fence = fence and Path(os.path.realpath(fence))

    def find(self, pattern: str) -> list[str]:
        """The names of the files that fit a glob, in order."""
        found = (path for path in self.root.glob(pattern) if os.path.isfile(path) and self._is_inside(path))
        return sorted(path.relative_to(self.root).as_posix() for path in found)

    def open(self, name: str) -> BinaryIO:
        """For reading. Raises `OSError` for anything but a file."""
        with self._folder_of(name, create=False) as (folder, leaf):
            file = open(os.open(leaf, os.O_RDONLY | _NO_WAIT | _no_link(folder), dir_fd=folder), "rb")  # noqa: SIM115
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            file.close()
            raise FileNotFoundError(f"{self.root / name} is no file")
        return file

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def create(self, files: Mapping[str, bytes]) -> None:
        """Adds all the files, in this order, or none. Raises `FileExistsError` rather than overwrite one."""
        with contextlib.ExitStack() as undo:
            for name, content in files.items():
                with self._folder_of(name, create=True) as (folder, leaf):
                    descriptor = os.open(leaf, _NEW, 0o600, dir_fd=folder)
                undo.callback(self.remove, name)
                with open(descriptor, "wb") as file:
                    file.write(content)
            undo.pop_all()

    def append(self, name: str, line: bytes) -> None:
        """Adds a line to an index, also to one that is absent or was cut off in mid-line."""
        with self._folder_of(name, create=True) as (folder, leaf):
            flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | _NO_WAIT | _no_link(folder)
            with open(os.open(leaf, flags, 0o600, dir_fd=folder), "r+b", buffering=0) as file:
                file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
                file.write((b"" if file.read(1) in (b"", b"\n") else b"\n") + line + b"\n")

    def remove(self, name: str) -> None:
        """Takes back a file that `create` added."""
        with contextlib.suppress(OSError), self._folder_of(name, create=False) as (folder, leaf):
            os.unlink(leaf, dir_fd=folder)

    def _is_inside(self, path: Path) -> bool:
        return self._fence is None or Path(os.path.realpath(path)).is_relative_to(self._fence)

    @contextlib.contextmanager
    def _folder_of(self, name: str, *, create: bool) -> Iterator[tuple[int | None, str]]:
        """A `dir_fd` and a path. Behind a fence each folder is opened in turn, so none can be swapped for a link."""
        if not is_plain_name(name):
            raise InvalidOption(f"{name[:200]!r} is no name for a file of a conversation.")
        path = Path(os.path.realpath(self.root / name))
        if not self._is_inside(path):
            raise PermissionError(f"{self.root / name} is behind a link that leaves {self._fence}")
        if create:
            self._make_private(self._fence or self.root)
        if self._fence is None or os.open not in os.supports_dir_fd:
            if create:
                self._make_private(path.parent)
            yield None, str(path)
            return
        with contextlib.ExitStack() as opened:
            opened.callback(os.close, folder := os.open(self._fence, os.O_RDONLY))
            for part in path.parent.relative_to(self._fence).parts:
                if create:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(part, 0o700, dir_fd=folder)
                opened.callback(os.close, folder := os.open(part, _NO_WAIT | _no_link(folder), dir_fd=folder))
            yield folder, path.name

    @staticmethod
    def _make_private(folder: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)


def _no_link(folder: int | None) -> int:
    if sys.platform == "win32" or folder is None:
        return 0
    return os.O_NOFOLLOW
