"""Saved conversations and models, from Kimi's files. Over ACP, reading either writes a conversation."""

import base64
import hashlib
import json
import re
import time
import tomllib
import uuid
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from hagicode import (
    Event,
    ModelInfo,
    Notice,
    SessionInfo,
    TextDelta,
    ThoughtDelta,
    ToolCall,
    ToolResult,
    UsageError,
    UserMessage,
)
from hagicode.plugin import FileCatalog, Frame, as_dict, as_int, as_str, parse_frame, text_of
from hagicode_kimi._calls import KINDS
from hagicode_kimi._home import kimi_home
from hagicode_kimi._options import KimiOptions

_WIRE = "agents/main/wire.jsonl"
# The rest holds approvals, modes, scheduled prompts, and a system prompt that names the old folder.
_CONTEXT = ("metadata", "context.", "agent.", "turn.", "prompt.", "full_compaction.", "token_counting.", "tools.update")


class KimiCatalog(FileCatalog[KimiOptions]):
    pattern = "sessions/*/{id}/" + _WIRE
    tools = {name: (kind, "path") for name, kind in KINDS.items()}  # noqa: RUF012

    def root(self) -> Path:
        return kimi_home(self.env, self.options.workdir)

    def describe(self, name: str, entries: Iterator[Frame]) -> SessionInfo | None:
        try:
            state = as_dict(parse_frame(self.files.read(name.removesuffix(_WIRE) + "state.json").decode("utf-8-sig")))
        except (FileNotFoundError, UnicodeError):
            return None
        if state.get("archived") or not (state.get("lastPrompt") or super().describe(name, entries)):
            return None
        updated = datetime.fromtimestamp(at / 1000, UTC) if (at := as_int(state.get("updatedAt"))) else None
        return SessionInfo(name.split("/")[2], as_str(state.get("title")), as_str(state.get("cwd")) or None, updated)

    def prompt_in(self, entry: Frame) -> str | None:
        message = as_dict(entry.get("message"))
        is_typed = (
            entry.get("type") == "context.append_message" and as_dict(message.get("origin")).get("kind") == "user"
        )
        return text_of(message.get("content")) if is_typed else None

    def events(self, entries: list[Frame]) -> list[Event]:
        turns: list[list[Event]] = [[]]
        for entry in entries:
            if (prompt := self.prompt_in(entry)) is not None:
                turns.append([UserMessage(prompt)])
            elif entry.get("type") == "context.undo":
                del turns[max(len(turns) - (as_int(entry.get("count")) or 0), 1) :]
            elif entry.get("type") == "context.clear":
                turns = [[]]
            elif entry.get("type") == "context.apply_compaction":
                turns[-1].append(Notice("compaction", "The conversation was compacted."))
            elif entry.get("type") == "context.append_loop_event":
                turns[-1] += _activity(as_dict(entry.get("event")), self.call)
        return [event for turn in turns for event in turn]

    def portable(self, entries: list[Frame]) -> Iterator[Frame]:
        return (entry for entry in entries if as_str(entry.get("type")).startswith(_CONTEXT))

    def inlined(self, name: str, value: Frame) -> Frame:
        if not (found := re.fullmatch(r"blobref:([^;]+);([0-9a-f]{64})", as_str(value.get("url")))):
            return value
        blob = self.files.read(f"{name.rpartition('/')[0]}/blobs/{found[2]}")
        return value | {"url": f"data:{found[1]};base64,{base64.b64encode(blob).decode()}"}

    def save(self, entries: list[Frame]) -> str:
        if entries[0].get("type") != "metadata":
            raise ValueError("it does not begin with its metadata")
        id, cwd, now = f"session_{uuid.uuid4()}", str(self.options.workdir), time.time_ns() // 10**6
        folder = f"sessions/{_project_key(self.options.workdir)}/{id}"
        title = next(filter(None, map(self.prompt_in, entries)), "")[:200]
        main = {"homedir": str(self.root() / folder / "agents/main"), "type": "main"}
        state = {"id": id, "version": 2, "cwd": cwd, "createdAt": now, "updatedAt": now, "archived": False}
        state |= {"agents": {"main": main}, "custom": {}, "title": title, "lastPrompt": title}
        self.files.create({f"{folder}/{_WIRE}": self.lines(entries), f"{folder}/state.json": self.lines([state])})
        indexed = {"sessionId": id, "sessionDir": str(self.root() / folder), "workDir": cwd}
        self.files.append("session_index.jsonl", json.dumps(indexed).encode())
        return id

    async def models(self) -> Iterable[ModelInfo]:
        config = self.files.read("config.toml") if self.files.find("config.toml") else b""
        try:
            models = as_dict(tomllib.loads(config.decode("utf-8-sig")).get("models"))
        except ValueError as error:
            raise UsageError(f"{self.root() / 'config.toml'} is not valid TOML: {error}. Correct it.") from None
        return [ModelInfo(id, as_str(as_dict(model).get("display_name"))) for id, model in models.items()]


def _activity(event: Frame, call: Callable[[str, str, Frame], ToolCall]) -> Iterator[Event]:
    id, part, result = as_str(event.get("toolCallId")), as_dict(event.get("part")), as_dict(event.get("result"))
    match event.get("type"):
        case "content.part":
            yield from (ThoughtDelta(as_str(part.get("think"))), TextDelta(as_str(part.get("text"))))
        case "tool.call":
            yield call(id, as_str(event.get("name")), as_dict(event.get("args")))
        case "tool.result":
            yield ToolResult(id, text_of(result.get("output")), result.get("isError") is True)


def _project_key(cwd: Path) -> str:
    slug = re.sub(r"[^a-z0-9._-]+", "-", cwd.name.lower()).strip("-")[:40].strip("-") or "workspace"
    return f"wd_{slug}_{hashlib.sha256(cwd.as_posix().rstrip('/').encode()).hexdigest()[:12]}"
