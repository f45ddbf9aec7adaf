"""What is known of one name in a folder, and of a change to it. Both are stored, so fields are only ever added."""

import operator
import os
import stat
from collections.abc import Callable

import msgspec

Stamp = tuple[int, int, int, int]
stamp_of: Callable[[os.stat_result], Stamp] = operator.attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")


class Entry(msgspec.Struct, array_like=True, gc=False):
    """`digest` is the Git object id of a file's content or a link's target. It is `None` if that was not read."""

    mode: int
    stamp: Stamp
    owner: tuple[int, int]
    digest: bytes | None = None

    @classmethod
    def of(cls, info: os.stat_result) -> "Entry":
        entry = cls(info.st_mode, stamp_of(info), (info.st_uid, info.st_gid))
        entry.digest = None if has_content(entry) else b""
        return entry

    @property
    def size(self) -> int:
        return self.stamp[2]

    @property
    def identity(self) -> tuple[int, ...]:
        """What a rename and a change of mode leave as it is."""
        return self.stamp[1:]


class Pair(msgspec.Struct, array_like=True):
    """One path, relative to the workspace, before and after. `None` is absence."""

    path: bytes
    before: Entry | None
    after: Entry | None

    @property
    def is_of_a_file(self) -> bool:
        return has_content(self.before) or has_content(self.after)


def has_content(entry: Entry | None) -> bool:
    return entry is not None and stat.S_IFMT(entry.mode) in (stat.S_IFREG, stat.S_IFLNK)


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and stat.S_ISDIR(entry.mode)


def is_still(known: Entry | None, found: Entry | None) -> bool:
    """Goes by content where that is known, and otherwise by the timestamps."""
    if known is None or found is None:
        return known is found
    is_same = known.stamp == found.stamp if known.digest is None else known.digest == found.digest
    return is_same and known.mode == found.mode


def joined(folder: bytes, name: bytes) -> bytes:
    return folder + b"/" + name if folder else name


def ancestors(path: bytes) -> list[bytes]:
    """The nearest first, without the workspace itself."""
    found = []
    while path := path.rpartition(b"/")[0]:
        found.append(path)
    return found
