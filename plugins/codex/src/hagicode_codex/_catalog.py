"""Saved conversations and models. The server lists and reads them; only a copy needs the rollout files."""

import uuid
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hagicode import Event, ModelInfo, Notice, SessionInfo, TextDelta, ThoughtDelta, UserMessage
from hagicode.plugin import CallFailed, Failure, FileCatalog, Frame, as_dict, as_dicts, as_int, as_list, as_str, text_of
from hagicode_codex._driver import CodexDriver
from hagicode_codex._options import CodexOptions
from hagicode_codex._tools import call_of, result_of

_PAGE = 100  # The server gives no more.
_NOT_FOUND = ("thread not loaded", "invalid thread id", "no rollout found")
# They hold the sandbox and the approval policy. Without them, Codex tells the model its surroundings anew.
_SETTINGS = ("turn_context", "world_state", "thread_settings_applied")
_OF_THE_ORIGINAL = ("history_base", "forked_from_id", "runtime_workspace_roots", "git")
_DEEPEST_FORK = 200


class _Reader(CodexDriver):
    async def open(self) -> None:
        await self.greet()

    async def pages(self, method: str, **params: Any) -> AsyncIterator[Frame]:
        cursor = None
        while True:
            page = await self._call(method, **params, limit=_PAGE, cursor=cursor)
            for item in as_dicts(page.get("data")):
                yield item
            if not (cursor := page.get("nextCursor")):
                return

    async def config(self) -> Frame:
        return as_dict((await self._call("config/read", cwd=str(self.options.workdir))).get("config"))


class CodexCatalog(FileCatalog[CodexOptions]):
    pattern = "*sessions/**/rollout-*-{id}.jsonl"

    def root(self) -> Path:
        return self.options.workdir / (self.env.get("CODEX_HOME") or self.home / ".codex")

    async def sessions(self, folder: Path | None) -> Iterable[SessionInfo]:
        threads = (await self.cli.connect(_Reader)).pages(
            "thread/list",
            modelProviders=[],
            sourceKinds=["cli", "vscode", "exec", "appServer"],
            sortKey="updated_at",
            cwd=folder and str(folder),
        )
        return [_described(thread) async for thread in threads]

    async def history(self, id: str) -> Iterable[Event]:
        reader = await self.cli.connect(_Reader)
        pages = reader.pages("thread/turns/list", threadId=id, itemsView="full", sortDirection="asc")
        try:
            items = [item async for turn in pages for item in as_dicts(turn.get("items"))]
        except CallFailed as error:
            if any(words in error.message for words in _NOT_FOUND):
                raise Failure("session_not_found", f"No conversation has the id {id!r}") from None
            raise
        return [event for item in items for event in _told(item, self.options.workdir)]

    async def models(self) -> Iterable[ModelInfo]:
        reader = await self.cli.connect(_Reader)
        config = await reader.config()
        configured = [ModelInfo(model)] if (model := self.options.model or as_str(config.get("model"))) else []
        is_custom = config.get("model_provider") not in (None, "openai") or self.options.base_url
        if configured and is_custom and not config.get("model_catalog_json"):  # It would list OpenAI's all the same.
            return configured
        listed = reader.pages("model/list")
        return [*configured, *[ModelInfo(as_str(m.get("model")), as_str(m.get("displayName"))) async for m in listed]]

    def entries(self, name: str) -> list[Frame]:
        """A fork that Codex made holds only its own turns, and names the rollout that has the earlier ones."""
        own = super().entries(name)
        whole, base = own[1:], _base_of(own)
        for _ in range(_DEEPEST_FORK):
            if not base:
                return own[:1] + whole
            earlier = super().entries(self.locate(as_str(base.get("thread_id"))))
            end = as_int(base.get("end_ordinal_exclusive")) or 0
            whole[:0] = [entry for entry in earlier[1:] if (as_int(entry.get("ordinal")) or 0) < end]
            base = _base_of(earlier)
        raise Failure("protocol", f"{name} is a fork of more than {_DEEPEST_FORK} forks")

    def prompt_in(self, entry: Frame) -> str | None:
        payload = as_dict(entry.get("payload"))
        return text_of(payload.get("content")) if payload.get("role") == "user" else None

    def portable(self, entries: list[Frame]) -> Iterator[Frame]:
        for entry in entries:
            if entry.get("type") not in _SETTINGS and as_dict(entry.get("payload")).get("type") not in _SETTINGS:
                yield entry

    async def restore(self, files: Mapping[str, bytes]) -> str:
        id = await super().restore(files)
        try:  # Codex indexes a rollout's turns only as it resumes it.
            await self.cli.connect(CodexDriver, resume=id, trust_project=False)
        except BaseException:
            self.files.remove(self.locate(id))
            raise
        return id

    def save(self, entries: list[Frame]) -> str:
        if [entry for entry in entries if entry.get("type") == "session_meta"][:1] != entries[:1]:
            raise ValueError("it does not begin as a rollout does")
        id, now = str(uuid.uuid4()), datetime.now(UTC)
        meta = {key: value for key, value in as_dict(entries[0].get("payload")).items() if key not in _OF_THE_ORIGINAL}
        entries[0]["payload"] = meta | {"id": id, "session_id": id, "cwd": str(self.options.workdir)}
        for position, entry in enumerate(entries):
            if "ordinal" in entry:
                entry["ordinal"] = position
            if "thread_id" in (payload := as_dict(entry.get("payload"))):
                payload["thread_id"] = id
        name = f"sessions/{now.astimezone():%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{id}.jsonl"
        self.files.create({name: self.lines(entries)})
        return id


def _base_of(entries: list[Frame]) -> Frame:
    return as_dict(as_dict(entries[0].get("payload")).get("history_base")) if entries else {}


def _described(thread: Frame) -> SessionInfo:
    title, seconds = as_str(thread.get("name")) or as_str(thread.get("preview")), as_int(thread.get("updatedAt"))
    updated = None if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return SessionInfo(as_str(thread.get("id")), title, as_str(thread.get("cwd")) or None, updated)


def _told(item: Frame, folder: Path) -> Iterator[Event]:
    match item.get("type"):
        case "userMessage":
            yield UserMessage(text_of(item.get("content")))
        case "agentMessage" | "plan":
            yield TextDelta(as_str(item.get("text")))
        case "reasoning":
            yield ThoughtDelta("\n\n".join(map(as_str, as_list(item.get("summary")))))
        case "contextCompaction":
            yield Notice("compaction", "Codex summarised the conversation so far.")
        case _ if call := call_of(item, None, folder):
            yield from (call, result_of(call, item))
