"""Saved conversations, from the CLI's files, since its protocol has no call for them; and its models."""

import re
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from hagicode import Event, ModelInfo, Notice, TextDelta, ThoughtDelta, ToolCall, ToolResult, UserMessage
from hagicode.plugin import FileCatalog, Frame, as_dict, as_dicts, as_str, text_of
from hagicode_claude_code._driver import ClaudeDriver
from hagicode_claude_code._options import ClaudeCodeOptions
from hagicode_claude_code._state import State
from hagicode_claude_code._tools import kind_of, shape_of

_CONTEXT = ("user", "assistant", "attachment", "system")
_GRANTS = ("command_permissions", "hook_permission_decision", "hook_deferred_tool")
_OWN_WORDS = ("<local-command-", "<task-notification>", "<bash-stdout>", "[Request interrupted by user")
_COMMAND = re.compile(r"<command-name>(.*?)</command-name>(?:.*<command-args>(.*)</command-args>)?", re.DOTALL)
_LONGEST_SLUG = 200


class _Greeter(ClaudeDriver):
    hello: Frame

    async def open(self) -> None:
        self.hello = await self._call("initialize")


class ClaudeCatalog(FileCatalog[ClaudeCodeOptions]):
    title_fields = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}  # noqa: RUF012

    def root(self) -> Path:
        return self.options.workdir / (self.env.get("CLAUDE_CONFIG_DIR") or self.home / ".claude") / "projects"

    def prompt_in(self, entry: Frame) -> str | None:
        if any(map(entry.get, ("isSidechain", "isMeta", "isCompactSummary"))):
            return None
        attached, content = as_dict(entry.get("attachment")), as_dict(entry.get("message")).get("content")
        if attached.get("type") == "queued_command":  # It steered a turn.
            content = attached.get("prompt")
        elif entry.get("type") != "user" or any(block.get("type") == "tool_result" for block in as_dicts(content)):
            return None
        if (text := text_of(content)).startswith("<command-") and (command := _COMMAND.search(text)):
            return " ".join(filter(None, command.groups()))
        return None if text.startswith(_OWN_WORDS) else text

    def events(self, entries: list[Frame]) -> Iterator[Event]:
        state = State(self.options)
        main = [entry for entry in entries if entry.get("type") in _CONTEXT and not entry.get("isSidechain")]
        for entry in self.last_branch(main, "uuid", "parentUuid"):
            if (prompt := self.prompt_in(entry)) is not None:
                yield UserMessage(prompt)
            elif entry.get("subtype") == "compact_boundary":
                yield Notice("compaction", "The conversation was compacted.")
            elif entry.get("isApiErrorMessage"):
                yield Notice("warning", text_of(as_dict(entry.get("message")).get("content")))
            elif as_dict(entry.get("message")).get("model") != "<synthetic>":
                yield from _activity(entry, state)

    def portable(self, entries: list[Frame]) -> Iterator[Frame]:
        for entry in entries:
            if as_dict(entry.get("attachment")).get("type") in _GRANTS:  # Emptied, since others name it as parent.
                yield {**entry, "attachment": {"type": "command_permissions", "allowedTools": []}}
            elif entry.get("type") in (*_CONTEXT, *self.title_fields):
                yield {key: value for key, value in entry.items() if key != "permissionMode"}

    def save(self, entries: list[Frame]) -> str:
        id, cwd = str(uuid.uuid4()), str(self.options.workdir)
        moved = (entry | {"sessionId": id} | ({"cwd": cwd} if "cwd" in entry else {}) for entry in entries)
        self.files.create({f"{_slug(cwd)}/{id}.jsonl": self.lines(moved)})
        return id

    async def models(self) -> Iterable[ModelInfo]:
        offered = as_dicts((await self.cli.connect(_Greeter)).hello.get("models"))
        return [ModelInfo(as_str(model.get("value")), as_str(model.get("displayName"))) for model in offered]


def _activity(entry: Frame, state: State) -> Iterator[Event]:
    for block in as_dicts(as_dict(entry.get("message")).get("content")):
        match entry["type"], block.get("type"):
            case "assistant", "text":
                yield TextDelta(as_str(block.get("text")))
            case "assistant", "thinking":
                yield ThoughtDelta(as_str(block.get("thinking")))
            case "assistant", "tool_use":
                name, input = as_str(block.get("name")), as_dict(block.get("input"))
                shape = shape_of(name, input, state, as_str(entry.get("cwd")))
                yield ToolCall(as_str(block.get("id")), name, kind_of(name), input, **shape)
            case "user", "tool_result":
                output = text_of(block.get("content"))
                yield ToolResult(as_str(block.get("tool_use_id")), output, bool(block.get("is_error")))


def _slug(cwd: str) -> str:
    """The CLI's name for a project's folder. It counts in UTF-16, and ends a long name with Java's string hash."""
    units = memoryview(cwd.encode("utf-16", "surrogatepass")).cast("H")[1:]
    slug = re.sub(r"[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(slug) <= _LONGEST_SLUG:
        return slug
    hash, digits = 0, ""
    for unit in units:
        hash = (hash * 31 + unit) % 2**32
    hash = min(hash, 2**32 - hash)
    while hash:
        hash, digit = divmod(hash, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{slug[:_LONGEST_SLUG]}-{digits}"
