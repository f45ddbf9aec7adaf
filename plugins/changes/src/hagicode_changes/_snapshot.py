"""A workspace at one moment. The latest is cached, so that only files with new timestamps are read again."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from hagicode_changes._entries import Entry, Pair, is_still, joined
from hagicode_changes._store import write_whole


class Seen(msgspec.Struct, array_like=True, gc=False):
    """An entry that is not `is_settled` was so new that another write could leave it the same timestamps."""

    entry: Entry
    is_settled: bool
    is_ignored: bool
    is_covered: bool


_decode_contents = msgspec.msgpack.Decoder(dict[bytes, Seen]).decode


class Folder(msgspec.Struct, array_like=True, gc=False):
    """`stamp` and `stamps` are hashes, of its own stamp and of those of `names`; or `None` while unsettled.

    `packed` holds the contents, which most turns never need. `ignored` says of each such name whether it is covered.
    """

    stamp: int | None
    names: list[bytes]
    has_git: bool
    stamps: int | None
    rules: bytes
    ignored: dict[bytes, bool]
    subfolders: list[bytes]
    size: int
    packed: msgspec.Raw = msgspec.Raw(b"\x80")

    def contents(self) -> dict[bytes, Seen]:
        return _decode_contents(self.packed)


Snapshot = dict[bytes, Folder]
"""By path. A folder that could not be read is only among its parent's contents."""

Fresh = dict[bytes, dict[bytes, Seen]]
"""The contents of the folders that differ from the snapshot before."""


def load_snapshot(path: Path) -> Snapshot:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=Snapshot)
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


def save_snapshot(path: Path, snapshot: Snapshot, fresh: Fresh) -> None:
    for name, contents in fresh.items():
        snapshot[name].packed = msgspec.Raw(msgspec.msgpack.encode(contents))
    write_whole(path, msgspec.msgpack.encode(snapshot))


def differences(before: Snapshot, after: Snapshot, fresh: Fresh) -> Iterator[Pair]:
    """Among them are files that were only touched, until their content is read."""
    for path in fresh.keys() | (before.keys() - after.keys()):
        old, new = _covered(before[path].contents() if path in before else {}), _covered(fresh.get(path, {}))
        for name in old.keys() | new.keys():
            if not is_still(old.get(name), new.get(name)):
                yield Pair(joined(path, name), old.get(name), new.get(name))


def _covered(contents: dict[bytes, Seen]) -> dict[bytes, Entry]:
    return {name: seen.entry for name, seen in contents.items() if seen.is_covered}
