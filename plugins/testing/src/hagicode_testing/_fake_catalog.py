"""The fake agent's conversations, in memory, so that no test reads or writes a real CLI's."""

import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

import attrs

import hagicode
from hagicode import Event, ModelInfo, Options, SessionInfo, UserMessage
from hagicode.plugin import Catalog, Failure

_KEPT = (UserMessage, hagicode.TextDelta, hagicode.ThoughtDelta, hagicode.ToolCall, hagicode.ToolResult)


@attrs.define
class Saved:
    provider: str
    cwd: str
    events: list[Event] = attrs.Factory(list)
    updated: datetime = attrs.Factory(lambda: datetime.now(UTC))

    def add(self, item: object) -> None:
        if isinstance(item, _KEPT):
            self.events.append(item)
            self.updated = datetime.now(UTC)


class FakeCatalog(Catalog[Options]):
    provider: ClassVar[str]
    saved: ClassVar[dict[str, Saved]]
    known_ids: ClassVar[set[str]]

    async def sessions(self, folder: Path | None) -> Iterable[SessionInfo]:
        return [
            SessionInfo(id, getattr(saved.events[0], "text", ""), saved.cwd, saved.updated)
            for id, saved in self.saved.items()
            if saved.provider == self.provider and saved.events
        ]

    async def history(self, id: str) -> Iterable[Event]:
        if id not in self.saved and id not in self.known_ids:
            raise Failure("session_not_found", f"The fake agent has no conversation {id!r}")
        return self.saved[id].events if id in self.saved else []

    async def models(self) -> Iterable[ModelInfo]:
        return [ModelInfo(self.options.model or "fake")]

    async def export(self, id: str) -> Mapping[str, bytes]:
        return {"fake.jsonl": "\n".join(map(hagicode.event_to_json, await self.history(id))).encode()}

    async def restore(self, files: Mapping[str, bytes]) -> str:
        events = [hagicode.event_from_json(line) for line in files["fake.jsonl"].splitlines()]
        self.saved[id := str(uuid.uuid4())] = Saved(self.provider, str(self.options.workdir), events)
        self.known_ids.add(id)
        return id
