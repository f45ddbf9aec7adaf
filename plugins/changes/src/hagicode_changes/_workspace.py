"""Reaches the workspace's files one folder at a time, so that no link on the way is ever followed."""

import contextlib
import errno
import io
import os
import stat
from collections.abc import Iterator
from typing import BinaryIO

from hagicode_changes._entries import Entry

NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


def open_folder(name: bytes, parent: int | None = None) -> int:
    return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)


def open_regular(name: str | bytes | os.PathLike[str], parent: int | None = None, *, follow: bool = False) -> BinaryIO:
    """Does not wait, even if it has just become a FIFO."""
    handle = os.open(name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | (0 if follow else os.O_NOFOLLOW), dir_fd=parent)
    if not stat.S_ISREG(os.fstat(handle).st_mode):
        os.close(handle)
        raise FileNotFoundError(errno.ENOENT, "It is not a regular file", name)
    return open(handle, "rb")


class Workspace:
    """`root` has no links. Paths are relative to it."""

    def __init__(self, root: bytes) -> None:
        self.root = root

    @contextlib.contextmanager
    def folder(self, path: bytes) -> Iterator[int]:
        handle = open_folder(self.root)
        try:
            for name in path.split(b"/") if path else ():
                handle, outer = open_folder(name, handle), handle
                os.close(outer)
            yield handle
        finally:
            os.close(handle)

    @contextlib.contextmanager
    def parent(self, path: bytes) -> Iterator[tuple[int, bytes]]:
        folder, _, name = path.rpartition(b"/")
        with self.folder(folder) as handle:
            yield handle, name

    def entry(self, path: bytes) -> Entry | None:
        try:
            with self.parent(path) as (parent, name):
                return Entry.of(os.lstat(name, dir_fd=parent))
        except OSError as error:
            if error.errno in NOT_THERE:
                return None
            raise

    def open(self, path: bytes, entry: Entry, *, insist: bool = False) -> BinaryIO:
        """A file's content, or a link's target. To `insist` is to lend a file of our own the right to be read."""
        with self.parent(path) as (parent, name):
            if stat.S_ISLNK(entry.mode):
                return io.BytesIO(os.readlink(name, dir_fd=parent))
            if not insist or entry.mode & stat.S_IRUSR:
                return open_regular(name, parent)
            os.chmod(name, entry.mode | stat.S_IRUSR, dir_fd=parent, follow_symlinks=False)
            try:
                return open_regular(name, parent)
            finally:
                os.chmod(name, entry.mode, dir_fd=parent, follow_symlinks=False)
