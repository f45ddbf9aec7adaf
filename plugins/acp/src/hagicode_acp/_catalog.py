"""Saved conversations and models, as far as the agent advertises the calls for them."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from hagicode import (
    Event,
    ModelInfo,
    SessionInfo,
    TextDelta,
    ThoughtDelta,
    ToolCall,
    ToolResult,
    Unsupported,
    UserMessage,
)
from hagicode.plugin import Catalog, Failure, Frame, as_dict, as_dicts, as_str
from hagicode_acp._driver import AcpDriver
from hagicode_acp._quirks import OptionsT
from hagicode_acp._settings import offered_models
from hagicode_acp._state import State, Turn
from hagicode_acp._tools import map_tool


class _Reader(AcpDriver):
    async def open(self) -> None:
        await self.greet()

    def can(self, name: str) -> bool:
        return as_dict(self._abilities.get("sessionCapabilities")).get(name) not in (None, False)

    async def listed(self, folder: Path | None) -> list[SessionInfo]:
        found: list[SessionInfo] = []
        params, cursors = {"cwd": str(folder)} if folder else {}, set()
        while True:
            page = await self._call("session/list", params)
            found += [_described(saved) for saved in as_dicts(page.get("sessions")) if as_str(saved.get("sessionId"))]
            if not (cursor := as_str(page.get("nextCursor"))) or cursor in cursors:
                return found
            cursors.add(cursor)
            params = {**params, "cursor": cursor}

    async def replay(self, id: str) -> list[Frame]:
        if not self._abilities.get("loadSession"):
            raise Unsupported("This agent cannot show a saved conversation: it does not advertise session/load.")
        # An agent may move a conversation to the folder in which it is loaded.
        own = [info.cwd for info in await self.listed(None) if info.id == id] if self.can("list") else []
        cwd = own[0] if own and own[0] and os.path.isdir(own[0]) else str(self.options.workdir)
        updates: list[Frame] = []
        self.state.session_id, self.state.history = id, updates
        result = await self._call("session/load", {"sessionId": id, "cwd": cwd, "mcpServers": []})
        if not (updates or own) or result.get("sessionId") not in (None, id):
            raise Failure("session_not_found", f"The agent shows no conversation {id!r}")
        return updates

    async def fork(self, id: str) -> str:
        if not self.can("fork"):
            raise Unsupported("This agent cannot copy a conversation: it does not advertise session/fork.")
        result = await self._call("session/fork", {"sessionId": id, "cwd": str(self.options.workdir), "mcpServers": []})
        if (copy := as_str(result.get("sessionId"))) in ("", id):
            raise Failure("session_not_found", f"The agent made no copy of {id!r}")
        return copy

    async def models(self) -> dict[str, str]:
        session = await self._call("session/new", {"cwd": str(self.options.workdir), "mcpServers": []})
        return offered_models(session, self.state)


class AcpCatalog(Catalog[OptionsT]):
    """What the protocol has: `sessions`, `history`, `fork` and `models`."""

    def replayed_prompt(self, chunks: list[str]) -> Event | None:
        """What the agent replays as the user's words. Write it for one that adds its own."""
        return UserMessage("".join(chunks))

    async def sessions(self, folder: Path | None) -> Iterable[SessionInfo]:
        if not (reader := await self.cli.connect(_Reader)).can("list"):
            raise Unsupported("This agent cannot list its conversations: it does not advertise session/list.")
        return await reader.listed(folder)

    async def history(self, id: str) -> Iterable[Event]:
        reader = await self.cli.connect(_Reader)
        return list(self._events(await reader.replay(id), reader.state))

    def _events(self, updates: list[Frame], state: State) -> Iterator[Event]:
        turn, updated = (
            Turn(),
            {as_str(u.get("toolCallId")) for u in updates if u["sessionUpdate"] == "tool_call_update"},
        )
        for (kind, _), run in itertools.groupby(updates, lambda u: (u["sessionUpdate"], u.get("messageId"))):
            if kind.startswith("tool_call"):
                for update in run:
                    if kind == "tool_call" and as_str(update.get("toolCallId")) in updated:
                        update["status"] = "pending"  # Reasonix calls it completed before it gives the outcome.
                    items = map_tool(update, None, turn, state)
                    yield from (item for item in items if isinstance(item, ToolCall | ToolResult))
                continue
            chunks = [as_str(as_dict(update.get("content")).get("text")) for update in run]
            if kind != "user_message_chunk":
                yield (ThoughtDelta if kind == "agent_thought_chunk" else TextDelta)("".join(chunks))
            elif prompt := self.replayed_prompt(chunks):
                turn = Turn()
                yield prompt

    async def fork(self, id: str) -> str:
        return await (await self.cli.connect(_Reader)).fork(id)

    async def models(self) -> Iterable[ModelInfo]:
        if not (offered := await (await self.cli.connect(_Reader)).models()):
            raise Unsupported("This agent offers no models to choose from.")
        return itertools.starmap(ModelInfo, offered.items())


def _described(saved: Frame) -> SessionInfo:
    updated = None
    with contextlib.suppress(ValueError):
        time = datetime.fromisoformat(as_str(saved.get("updatedAt")))
        updated = time if time.tzinfo else time.replace(tzinfo=UTC)
    return SessionInfo(saved["sessionId"], as_str(saved.get("title")), as_str(saved.get("cwd")) or None, updated)
