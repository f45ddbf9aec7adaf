"""The lines of a session file, in any version of the format."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hagicode import InvalidOption
from hagicode.plugin import as_dict, as_float, as_int, as_str
from hagicode_pi._files.storage import PiFileError, file_errors
from hagicode_pi.types import Entry

VERSION = 3


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def time_of(entry: Entry) -> datetime | None:
    try:
        time = datetime.fromisoformat(as_str(entry.get("timestamp")))
        return time.astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def to_line(entry: Entry) -> str:
    try:
        return json.dumps(entry, separators=(",", ":"), allow_nan=False) + "\n"
    except (TypeError, ValueError) as error:
        raise InvalidOption(f"An entry must be plain JSON: {error}.") from None


class Lines:
    """Iterates once over a file's entries, brought up to the current version. Then the other attributes are known."""

    def __init__(self, path: Path) -> None:
        self.header: Entry = {}
        self.version = 1.0
        self.title: str | None = None  # Only OMP's files have one.
        self.damaged: dict[int, str] = {}
        self._path = path

    @property
    def name(self) -> str | None:
        """As OMP stores it. Pi has an entry for that."""
        return self.title or as_str(self.header.get("title")) or None

    def __iter__(self) -> Iterator[Entry]:
        position = 0
        for number, line in self._numbered():
            entry = _parsed(line)
            if self.header and entry:
                position += 1
                yield entry if self.version >= VERSION else _upgraded(entry, position, self.version)
            elif self.header:
                self.damaged[number] = line
            elif entry.get("type") == "title" and self.title is None:
                self.title = as_str(entry.get("title"))
            elif entry.get("type") == "session" and as_str(entry.get("id")):
                self.header, self.version = entry, self._version_of(entry)
            else:
                break
        if not self.header:
            raise PiFileError(f"{self._path} is not a Pi session: it must be UTF-8 JSON Lines, with a session header.")

    def _version_of(self, header: Entry) -> float:
        if (version := as_float(header.get("version", 1))) is None:
            raise PiFileError(f"{self._path}: the version in its header is not a number. Repair that line.")
        return version

    def _numbered(self) -> Iterator[tuple[int, str]]:
        with file_errors(self._path), self._path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if not line.isspace())


def _parsed(line: str) -> Entry:
    try:
        return as_dict(json.loads(line))
    except (ValueError, RecursionError):
        return {}


def _upgraded(entry: Entry, position: int, version: float) -> Entry:
    if version < 2:  # It had no ids: the file was one chain, and a compaction counted lines.
        entry.update(id=_made_up_id(position), parentId=_made_up_id(position - 1))
        if entry.get("type") == "compaction" and as_int(entry.get("firstKeptEntryIndex")) is not None:
            entry["firstKeptEntryId"] = _made_up_id(entry.pop("firstKeptEntryIndex"))
    message: Any = entry.get("message")
    if entry.get("type") == "message" and as_dict(message).get("role") == "hookMessage":
        message["role"] = "custom"
    return entry


def _made_up_id(position: int) -> str | None:
    return f"{position:08x}" if position > 0 else None
