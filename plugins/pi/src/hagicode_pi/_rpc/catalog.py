"""Saved conversations of Pi and its forks, from their files; and their models."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import attrs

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
from hagicode.plugin import FileCatalog, Frame, as_dict, as_dicts, as_str, text_of
from hagicode_pi._rpc.driver import OptionsT, RpcDriver
from hagicode_pi._rpc.mapper import RpcMapper


class _Reader(RpcDriver[Any, Any]):
    offered: list[Frame]

    async def open(self) -> None:
        self.offered = as_dicts((await self.call("get_available_models")).get("models"))


class RpcCatalog(FileCatalog[OptionsT]):
    """For Pi or a fork of it."""

    pattern = "**/*_{id}.jsonl"
    title_fields = {"session_info": "name"}  # noqa: RUF012
    mapper: ClassVar[type[RpcMapper]]
    usual_agent_dir: ClassVar[str] = ".pi/agent"

    def project_folder(self) -> str:
        """The name of the folder for the conversations of `options.workdir`."""
        return "--" + re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", str(self.options.workdir))) + "--"

    def _place(self, given: str | Path) -> Path:
        path = Path(given)
        return self.home.joinpath(*path.parts[1:]) if path.parts[:1] == ("~",) else self.options.workdir / path

    def agent_dir(self) -> Path:
        given = self.options.agent_dir or self.env.get("PI_CODING_AGENT_DIR")
        return self._place(given) if given else self.home / self.usual_agent_dir

    def _chosen_folder(self) -> Path | None:
        """One folder for all projects. A checkout's own settings are ignored: they could aim an import anywhere."""
        chosen = self.options.session_dir or self.env.get("PI_CODING_AGENT_SESSION_DIR")
        if not chosen and (store := self.store(self.agent_dir())).find("settings.json"):
            try:
                settings = json.loads(store.read("settings.json").strip() or b"{}")
            except ValueError as error:
                raise UsageError(f"{store.root / 'settings.json'} is not valid JSON: {error}. Correct it.") from None
            chosen = as_str(as_dict(settings).get("sessionDir"))
        return self._place(chosen) if chosen else None

    def root(self) -> Path:
        return self._chosen_folder() or self.agent_dir() / "sessions"

    def describe(self, name: str, entries: Iterator[Frame]) -> SessionInfo | None:
        header, title = next(entries, {}), ""
        if header.get("type") == "title":  # OMP rewrites this first line in place.
            header, title = next(entries, {}), as_str(header.get("title"))
        if header.get("type") != "session" or name.count("/") > 1:  # Deeper ones are subagents'.
            return None
        info = super().describe(name, chain([header], entries))
        return info and attrs.evolve(info, id=as_str(header.get("id")), title=title or info.title)

    def prompt_in(self, entry: Frame) -> str | None:
        message = as_dict(entry.get("message"))
        if entry.get("type") != "message" or message.get("role") != "user" or message.get("synthetic"):
            return None
        return re.sub(r"^ (?=/)", "", text_of(message.get("content")))  # The space kept it from being a command.

    def events(self, entries: list[Frame]) -> Iterator[Event]:
        mapper = self.mapper(self.options)
        for entry in self.last_branch(entries, "id", "parentId"):
            message = as_dict(entry.get("message"))
            if entry.get("type") == "session":
                mapper.cwd = as_str(entry.get("cwd")) or mapper.cwd
            elif entry.get("type") == "compaction":
                yield Notice("compaction", "The conversation was compacted.")
            elif (prompt := self.prompt_in(entry)) is not None:
                yield UserMessage(prompt)
            elif message.get("role") == "assistant":
                yield from _spoken(message, mapper)
            elif message.get("role") == "toolResult":
                output = text_of(message.get("content"))
                yield ToolResult(as_str(message.get("toolCallId")), output, message.get("isError") is True)

    def save(self, entries: list[Frame]) -> str:
        header = entries[entries[0].get("type") == "title"]
        if header.get("type") != "session":
            raise ValueError("it has no session header")
        id, time = str(uuid.uuid4()), self.now()
        kept: Frame = {key: header[key] for key in ("type", "version", "title") if key in header}
        header.clear()  # It may name more folders to work in.
        header.update(kept, id=id, timestamp=time, cwd=str(self.options.workdir))
        name = f"{re.sub('[:.]', '-', time)}_{id}.jsonl"
        self.files.create({name if self._chosen_folder() else f"{self.project_folder()}/{name}": self.lines(entries)})
        return id

    async def models(self) -> Iterable[ModelInfo]:
        offered = (await self.cli.connect(_Reader, no_session=True, session_dir=None)).offered
        return [ModelInfo(f"{model.get('provider')}/{model.get('id')}", as_str(model.get("name"))) for model in offered]


def _spoken(message: Frame, mapper: RpcMapper) -> Iterator[Event]:
    for block in as_dicts(message.get("content")):
        match block.get("type"):
            case "text":
                yield TextDelta(as_str(block.get("text")))
            case "thinking":
                yield ThoughtDelta(as_str(block.get("thinking")))
            case "toolCall":
                items = mapper.announce(as_str(block.get("id")), as_str(block.get("name")), block.get("arguments"))
                yield from (item for item in items if isinstance(item, ToolCall))
    if words := as_str(message.get("errorMessage")):
        yield Notice("warning", words)
