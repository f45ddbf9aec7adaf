"""A catalog for a CLI that keeps each conversation as a file of JSON lines."""

import contextlib
import functools
import glob
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, TypeVar

import anyio
import attrs

from hagicode._contract.catalog import Catalog
from hagicode._contract.driver import Failure, OptionsT
from hagicode._events import Event, ToolCall, ToolKind
from hagicode._listings import SessionInfo
from hagicode._wire.decoding import parse_frame
from hagicode._wire.values import Frame, as_dict, as_str

if TYPE_CHECKING:
    from hagicode._process.store import Store

_T = TypeVar("_T")
_EXPORTED = "conversation.jsonl"
_TAIL_BYTES = 64 * 1024


def _entry(line: bytes) -> Frame:
    return as_dict(parse_frame(line.decode("utf-8-sig", "replace")))


async def _read(function: Callable[..., _T], *arguments: Any) -> _T:
    return await anyio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True)


class FileCatalog(Catalog[OptionsT]):
    """Lists, reads, forks and moves conversations. A subclass says where the files are and what their entries mean."""

    pattern: ClassVar[str] = "*/{id}.jsonl"
    """A glob for a conversation's file, below `root`."""

    title_fields: ClassVar[Mapping[str, str]] = {}
    """The field that holds a title, by the entry's `type`, best first. Without one, the first prompt is the title."""

    tools: ClassVar[Mapping[str, tuple[ToolKind, str]]] = {}
    """For `call`: each tool's kind, and the key of its input that holds a path."""

    def root(self) -> Path:
        """The folder of all conversations."""
        raise NotImplementedError

    def prompt_in(self, entry: Frame) -> str | None:
        """What the user wrote, if this entry is a prompt."""
        raise NotImplementedError

    def events(self, entries: list[Frame]) -> Iterable[Event]:
        raise NotImplementedError

    def portable(self, entries: list[Frame]) -> Iterable[Frame]:
        """The entries without what grants anything. Both an export and an import pass through it."""
        return entries

    def inlined(self, name: str, value: Frame) -> Frame:
        """For each object in an export of the file `name`: where it only points to an image, one that holds it."""
        return value

    def save(self, entries: list[Frame]) -> str:
        """Writes them as a new conversation of `options.workdir`, and gives its id."""
        raise NotImplementedError

    def lines_in(self, file: BinaryIO) -> Iterable[bytes]:
        """Write it for files that are packed."""
        return file

    def describe(self, name: str, entries: Iterator[Frame]) -> SessionInfo | None:
        """`None` for a file that holds no prompt. Each entry is read only when it is asked for."""
        cwd = None
        for entry in entries:
            cwd = cwd or as_str(entry.get("cwd")) or None
            if (prompt := self.prompt_in(entry)) is not None:
                return SessionInfo(PurePosixPath(name).stem, prompt, cwd)
        return None

    @functools.cached_property
    def files(self) -> "Store":
        return self.store(self.root())

    def locate(self, id: str) -> str:
        """The name of a conversation's file."""
        if re.fullmatch(r"\w[\w.-]{0,199}", id) and (names := self.files.find(self.pattern.format(id=glob.escape(id)))):
            return names[-1]
        raise Failure("session_not_found", f"No conversation has the id {id!r}")

    def entries(self, name: str) -> list[Frame]:
        """Without the lines that are damaged or cut off."""
        with self.files.open(name) as file:
            return list(filter(None, map(_entry, self.lines_in(file))))

    @staticmethod
    def lines(entries: Iterable[Frame]) -> bytes:
        return b"".join(json.dumps(e, ensure_ascii=False, separators=(",", ":")).encode() + b"\n" for e in entries)

    @staticmethod
    def now() -> str:
        """The time as JavaScript writes it, which is all that some CLIs read."""
        return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def call(self, id: str, name: str, input: Frame) -> ToolCall:
        kind, key = self.tools.get(name, ("other", ""))
        return ToolCall(id, name, kind, input, paths=(path,) if (path := as_str(input.get(key))) else ())

    def last_branch(self, entries: Sequence[Frame], id_key: str, parent_key: str) -> list[Frame]:
        """Without the turns that the user went back over. Within a turn, parallel calls branch too, and all stay."""
        earlier: dict[int, int] = {}  # A turn is numbered by its prompt's position.
        turn_of: dict[str, int] = {}
        placed, turn = [], -1
        for position, entry in enumerate(entries):
            turn = turn_of.get(as_str(entry.get(parent_key)), turn)
            if self.prompt_in(entry) is not None:
                earlier[position], turn = -1 if entry.get(parent_key, "") is None else turn, position
            if id := as_str(entry.get(id_key)):
                turn_of[id] = turn
            placed.append((turn, entry))
        kept = {-1}
        while turn not in kept:
            kept.add(turn)
            turn = earlier[turn]
        return [entry for turn, entry in placed if turn in kept]

    async def sessions(self, folder: Path | None) -> Iterable[SessionInfo]:
        return await _read(lambda: list(filter(None, map(self._listed, self.files.find(self.pattern.format(id="*"))))))

    def _listed(self, name: str) -> SessionInfo | None:
        try:
            file = self.files.open(name)
        except FileNotFoundError:  # The CLI clears out old ones.
            return None
        with file:
            if (info := self.describe(name, filter(None, map(_entry, self.lines_in(file))))) is None:
                return None
            status = os.fstat(file.fileno())
            title = self._latest_title(file, status.st_size) or info.title
        return attrs.evolve(info, title=title, updated=info.updated or datetime.fromtimestamp(status.st_mtime, UTC))

    def _latest_title(self, file: BinaryIO, size: int) -> str:
        """Only the end is searched, so a long conversation costs no more than a short one."""
        file.seek(max(size - _TAIL_BYTES, 0))
        tail = file.read(_TAIL_BYTES) if self.title_fields else b""
        for type, field in self.title_fields.items():
            if (mark := f'"{type}"'.encode()) in tail:
                entries = (_entry(line) for line in reversed(tail.split(b"\n")) if mark in line)
                if title := next((as_str(entry.get(field)) for entry in entries if entry.get("type") == type), ""):
                    return title
        return ""

    async def history(self, id: str) -> Iterable[Event]:
        return await _read(lambda: list(self.events(self.entries(self.locate(id)))))

    async def export(self, id: str) -> Mapping[str, bytes]:
        return {_EXPORTED: await _read(self._export, id)}

    def _export(self, id: str) -> bytes:
        name = self.locate(id)
        return self.lines(self._whole(name, entry) for entry in self.portable(self.entries(name)))

    def _whole(self, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._whole(name, item) for item in value]
        if not isinstance(value, dict):
            return value
        with contextlib.suppress(FileNotFoundError):  # Then the CLI lacks it too.
            value = self.inlined(name, value)
        return {key: self._whole(name, item) for key, item in value.items()}

    async def restore(self, files: Mapping[str, bytes]) -> str:
        return await anyio.to_thread.run_sync(self._restore, files)

    def _restore(self, files: Mapping[str, bytes]) -> str:
        if set(files) != {_EXPORTED}:
            raise ValueError(f"it must hold {_EXPORTED} and nothing else")
        if not all(entries := [_entry(line) for line in files[_EXPORTED].splitlines()]):
            raise ValueError("a line is no JSON object")
        entries = list(self.portable(entries))
        if not any(self.prompt_in(entry) is not None for entry in entries):
            raise ValueError("it holds no prompt")
        return self.save(entries)

    async def fork(self, id: str) -> str:
        files = await self.export(id)
        try:
            return await anyio.to_thread.run_sync(self._restore, files)
        except ValueError as error:
            raise Failure("session_not_found", f"The conversation {id!r} cannot be copied: {error}") from None
