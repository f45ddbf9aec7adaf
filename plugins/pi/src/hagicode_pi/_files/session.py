"""One session file: a tree of entries that only grows."""

import json
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from hagicode import InvalidOption
from hagicode.plugin import as_str
from hagicode_pi._files.context import SessionContext, build_context
from hagicode_pi._files.lines import VERSION, Lines, now, to_line
from hagicode_pi._files.listing import project_folder
from hagicode_pi._files.storage import PiFileError, file_errors, replace_file
from hagicode_pi.types import Entry, Message

_ROOT = -1


class SessionFile:
    """A session of Pi or OMP, read whole. `leaf_id` is the entry that the next one follows.

    Each append is stored at once. Pi continues from a file's last entry, and does not notice appends while it runs.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.leaf_id: str | None = None
        self._entries: list[Entry] = []
        # Positions, not ids: a link can then only point backwards, so no file can make a walk go round.
        self._positions: dict[str, int] = {}
        self._parents: list[int] = []
        self._children: dict[int, list[int]] = {}
        self._labels: dict[str, str] = {}
        self._name = ""
        self._lines = Lines(self.path)
        for entry in self._lines:
            self._index(entry)
        self.header: Entry = self._lines.header

    @classmethod
    def create(
        cls,
        cwd: str | os.PathLike[str] = ".",
        *,
        session_dir: str | os.PathLike[str] | None = None,
        agent_dir: str | os.PathLike[str] | None = None,
    ) -> Self:
        """A new, empty session, where a Pi in `cwd` will find its id."""
        project = Path(cwd).expanduser().resolve()
        return cls._write_new(project_folder(project, session_dir, agent_dir), {"cwd": str(project)}, [])

    @classmethod
    def _write_new(cls, folder: Path, about: Entry, entries: Sequence[Entry]) -> Self:
        header = {"type": "session", "version": VERSION, "id": str(uuid.uuid4()), "timestamp": now(), **about}
        path = folder / f"{header['timestamp'].replace(':', '-').replace('.', '-')}_{header['id']}.jsonl"
        with file_errors(path):
            folder.mkdir(parents=True, exist_ok=True)
            replace_file(path, map(to_line, [header, *entries]))
        return cls(path)

    def _index(self, entry: Entry) -> None:
        position = len(self._entries)
        parent = self._positions.get(as_str(entry.get("parentId")), _ROOT)
        self._entries.append(entry)
        self._parents.append(parent)
        if id := as_str(entry.get("id")):
            self._positions[id], self.leaf_id = position, id
            self._children.setdefault(parent, []).append(position)
        if entry.get("type") == "label":
            self._labels[as_str(entry.get("targetId"))] = as_str(entry.get("label"))
        elif entry.get("type") == "session_info":
            self._name = as_str(entry.get("name")).strip()

    def _position(self, id: str | None) -> int:
        if id is not None and id not in self._positions:
            raise InvalidOption(f"{self.path} has no entry {id!r}.")
        return _ROOT if id is None else self._positions[id]

    # Reading.

    @property
    def id(self) -> str:
        return as_str(self.header["id"])

    @property
    def name(self) -> str | None:
        return self._name or self._lines.name

    @property
    def entries(self) -> Sequence[Entry]:
        """All of them in the file's order, those of unknown types included."""
        return self._entries

    @property
    def damaged_lines(self) -> list[int]:
        """The numbers of the lines that hold no entry, such as a half-written last one. They stay in the file."""
        return list(self._lines.damaged)

    def entry(self, id: str) -> Entry:
        return self._entries[self._position(id)]

    def label(self, id: str) -> str | None:
        return self._labels.get(id) or None

    def children(self, id: str | None) -> list[Entry]:
        """Oldest first. For `None`, the roots; an entry whose parent is lost is one too."""
        return [self._entries[child] for child in self._children.get(self._position(id), ())]

    def walk(self) -> Iterator[tuple[int, Entry]]:
        """Each entry with its depth, parents first and older branches before newer."""
        pending = [(0, root) for root in reversed(self._children.get(_ROOT, ()))]
        while pending:
            depth, position = pending.pop()
            yield depth, self._entries[position]
            pending += [(depth + 1, child) for child in reversed(self._children.get(position, ()))]

    def lineage(self, id: str | None = None) -> list[Entry]:
        """The branch from the root down to an entry, by default the leaf."""
        position, entries = self._position(id or self.leaf_id), []
        while position != _ROOT:
            entries.append(self._entries[position])
            position = self._parents[position]
        return entries[::-1]

    def context(self, id: str | None = None) -> SessionContext:
        """What Pi would have in its context at an entry, by default the leaf."""
        return build_context(self.lineage(id))

    # Writing.

    def branch(self, id: str | None, *, summary: str | None = None) -> None:
        """Makes an entry the leaf; `None` starts over. Without a `summary`, the file shows it with the next append."""
        self._position(id)
        if summary is None:
            self.leaf_id = id
        else:
            self._append("branch_summary", id, {"fromId": self.leaf_id or "root", "summary": summary})

    def fork(self, id: str | None = None) -> Self:
        """A new session beside this one, with only the branch down to an entry, by default the leaf."""
        self._require_writable()
        about = {"cwd": self.header.get("cwd"), "parentSession": str(self.path)}
        fork = self._write_new(self.path.parent, about, self.lineage(id))
        for target in list(fork._positions):
            if fork.label(target) != self.label(target):
                fork.set_label(target, self.label(target))
        return fork

    def append(self, type: str, **fields: Any) -> str:
        """Adds an entry of any type after the leaf, with Pi's own field names, and gives its id."""
        if reserved := fields.keys() & {"id", "parentId", "timestamp"}:
            raise InvalidOption(f"An entry's {', '.join(sorted(reserved))} cannot be given; use `branch` to place it.")
        if type == "session":
            raise InvalidOption("A file has only one session header; use `create` or `fork`.")
        for reference in fields.keys() & {"targetId", "firstKeptEntryId"}:
            self._position(fields[reference])
        return self._append(type, self.leaf_id, fields)

    def append_message(self, message: Message | str) -> str:
        """Adds one of Pi's messages. Text is a user's message."""
        if isinstance(message, str):
            message = {"role": "user", "content": [{"type": "text", "text": message}]}
        if not isinstance(message, dict) or not as_str(message.get("role")):
            raise InvalidOption("A message is text, or a dict with a `role`.")
        if message["role"] == "assistant":  # Pi fails on one that lacks these.
            message = {**_bare_answer(), **message}
        if message["role"] in ("assistant", "toolResult") and isinstance(message.get("content"), str):
            message = {**message, "content": [{"type": "text", "text": message["content"]}]}
        return self.append("message", message={"timestamp": time.time_ns() // 1_000_000, **message})

    def set_label(self, id: str, label: str | None) -> None:
        self.append("label", targetId=id, **({"label": label} if label else {}))

    def set_name(self, name: str) -> None:
        self.append("session_info", name=" ".join(name.splitlines()).strip())

    def _append(self, type: str, parent_id: str | None, fields: Entry) -> str:
        self._require_writable()
        while (id := uuid.uuid4().hex[:8]) in self._positions:
            continue
        line = to_line({"type": type, "id": id, "parentId": parent_id, "timestamp": now(), **fields})
        with file_errors(self.path):
            if self._lines.version < VERSION:
                self._upgrade_file()
            with self.path.open("r+b") as file:
                file.seek(-1, os.SEEK_END)
                separator = b"" if file.read() == b"\n" else b"\n"  # After a half-written line.
            with self.path.open("ab") as file:
                file.write(separator + line.encode())
        self._index(json.loads(line))
        return id

    def _require_writable(self) -> None:
        if self._lines.title is not None:
            raise PiFileError(f"{self.path} is a session of OMP, which can be read but not changed.")
        if self._lines.version > VERSION:
            raise PiFileError(
                f"{self.path} has format version {self._lines.version:g}. Upgrade hagicode-pi to change it."
            )

    def _upgrade_file(self) -> None:
        """Pi gives new ids to all the entries of a first-version file, which would flatten our branches."""
        current = Lines(self.path)
        entries = list(current)
        damaged = [line.rstrip("\n") + "\n" for line in current.damaged.values()]
        replace_file(self.path, [*map(to_line, [{**current.header, "version": VERSION}, *entries]), *damaged])
        self.header["version"] = self._lines.version = VERSION


def _bare_answer() -> Message:
    counts = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
    return {"content": [], "stopReason": "stop", "usage": {**counts, "totalTokens": 0, "cost": {**counts, "total": 0}}}
