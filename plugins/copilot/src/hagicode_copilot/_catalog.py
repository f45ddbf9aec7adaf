"""Saved conversations and models. The server reads a conversation only by resuming it, so that is done from files."""

import itertools
import json
import uuid
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from hagicode import Event, ModelInfo, Notice, SessionInfo, TextDelta, ThoughtDelta, UserMessage
from hagicode.plugin import FileCatalog, Frame, as_dict, as_dicts, as_str
from hagicode_copilot._driver import CopilotDriver
from hagicode_copilot._endpoint import model_settings
from hagicode_copilot._mapper import tool_call, tool_result
from hagicode_copilot._options import CopilotOptions
from hagicode_copilot._state import State

_GRANTS = ("permission.", "session.permissions", "session.mode_changed", "session.schedule")
_OF_THE_PROCESS = ("session.resume", "session.shutdown", "session.context_changed")


class _Reader(CopilotDriver):
    async def open(self) -> None:
        await self.greet()

    async def listed(self, method: str, key: str) -> list[Frame]:
        return as_dicts((await self._call(method)).get(key))


class CopilotCatalog(FileCatalog[CopilotOptions]):
    pattern = "{id}/events.jsonl"

    def root(self) -> Path:
        chosen = self.options.config_dir or self.env.get("COPILOT_HOME") or self.home / ".copilot"
        return self.options.workdir / Path(chosen).expanduser() / "session-state"

    async def sessions(self, folder: Path | None) -> Iterable[SessionInfo]:
        return map(_described, await (await self.cli.connect(_Reader)).listed("session.list", "sessions"))

    async def models(self) -> Iterable[ModelInfo]:
        if "provider" in (settings := model_settings(self.options, self.env)):
            return [ModelInfo(settings["model"])]
        listed = await (await self.cli.connect(_Reader)).listed("models.list", "models")
        return [ModelInfo(as_str(model.get("id")), as_str(model.get("name"))) for model in listed]

    def prompt_in(self, entry: Frame) -> str | None:
        data = as_dict(entry.get("data"))
        is_typed = entry.get("type") == "user.message" and data.get("source") in (None, "user")
        return as_str(data.get("content")) if is_typed and not entry.get("agentId") else None

    def events(self, entries: list[Frame]) -> Iterator[Event]:
        state = State(self.options)
        for entry in entries:
            data = as_dict(entry.get("data"))
            if entry.get("agentId") or data.get("parentToolCallId"):
                continue
            match entry.get("type"):
                case "user.message" if (prompt := self.prompt_in(entry)) is not None:
                    yield UserMessage(prompt)
                case "assistant.message":
                    yield from (ThoughtDelta(as_str(data.get("reasoningText"))), TextDelta(as_str(data.get("content"))))
                case "tool.execution_start":
                    yield tool_call(as_str(data.get("toolCallId")), data, None, state)
                case "tool.execution_complete":
                    yield tool_result(as_str(data.get("toolCallId")), data, None)
                case "session.compaction_complete" if data.get("success"):
                    yield Notice("compaction", "The conversation was compacted.")

    def portable(self, entries: list[Frame]) -> Iterator[Frame]:
        return (entry for entry in entries if not as_str(entry.get("type")).startswith((*_GRANTS, *_OF_THE_PROCESS)))

    def save(self, entries: list[Frame]) -> str:
        if entries[0].get("type") != "session.start":
            raise ValueError("it does not begin with session.start")
        id, cwd, now = str(uuid.uuid4()), str(self.options.workdir), self.now()
        entries[0]["data"] = as_dict(entries[0].get("data")) | {"sessionId": id, "context": {"cwd": cwd}}
        for earlier, entry in itertools.pairwise(entries):
            entry["parentId"] = earlier.get("id")
        title = " ".join(next(filter(None, map(self.prompt_in, entries)), "").split())[:100]
        about = {"id": id, "cwd": cwd, "name": title, "summary_count": 0, "created_at": now, "updated_at": now}
        yaml = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in about.items())
        self.files.create({f"{id}/workspace.yaml": yaml.encode(), f"{id}/events.jsonl": self.lines(entries)})
        return id


def _described(saved: Frame) -> SessionInfo:
    cwd, time = as_str(as_dict(saved.get("context")).get("cwd")), as_str(saved.get("modifiedTime"))
    title = as_str(saved.get("name")) or as_str(saved.get("summary"))
    return SessionInfo(
        as_str(saved.get("sessionId")), title, cwd or None, datetime.fromisoformat(time) if time else None
    )
