"""Saved conversations, from Gemini's files, since it lists none over ACP."""

import functools
import hashlib
import itertools
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

from hagicode import Event, SessionInfo, TextDelta, ThoughtDelta, ToolResult, UserMessage
from hagicode.plugin import Failure, FileCatalog, Frame, ToolKind, as_dict, as_dicts, as_str, parse_frame, text_of
from hagicode_acp import AcpCatalog
from hagicode_gemini._options import GeminiOptions

_OWN_WORDS = ("<session_context>", "<state_snapshot>", "<hook_context>")
_TOOLS: dict[str, tuple[ToolKind, str]] = {
    "run_shell_command": ("execute", ""),
    "read_file": ("read", "file_path"),
    **dict.fromkeys(("write_file", "replace"), ("edit", "file_path")),
    **dict.fromkeys(("list_directory", "glob", "grep_search"), ("search", "dir_path")),
}


class GeminiCatalog(FileCatalog[GeminiOptions], AcpCatalog[GeminiOptions]):
    pattern = "tmp/*/chats/session-*-{id}.jsonl"
    tools = _TOOLS

    def root(self) -> Path:
        return self.options.workdir / (self.env.get("GEMINI_CLI_HOME") or self.home) / ".gemini"

    @functools.cached_property
    def _projects(self) -> dict[str, str]:
        """Each project's path, by the name of its folder here."""
        markers = self.files.find("tmp/*/.project_root")
        return {name.split("/")[1]: self.files.read(name).decode(errors="replace").strip() for name in markers}

    def locate(self, id: str) -> str:
        """A name has only the start of the id, and a resumed conversation can leave a second, empty file."""
        if re.match(r"\w{8}", id):
            for name in reversed(self.files.find(self.pattern.format(id=id[:8]))):
                if (info := self.describe(name, iter(self.entries(name)))) and info.id == id:
                    return name
        raise Failure("session_not_found", f"No conversation has the id {id!r}")

    def describe(self, name: str, entries: Iterator[Frame]) -> SessionInfo | None:
        header = next(entries, {})
        if header.get("kind") == "subagent" or not (info := super().describe(name, entries)):
            return None
        return SessionInfo(as_str(header.get("sessionId")), info.title, self._projects.get(name.split("/")[1]))

    def prompt_in(self, entry: Frame) -> str | None:
        content = entry.get("displayContent") or entry.get("content")
        if entry.get("type") != "user" or any("functionResponse" in part for part in as_dicts(content)):
            return None
        return None if (text := text_of(content)).startswith(_OWN_WORDS) else text

    def events(self, entries: list[Frame]) -> Iterator[Event]:
        for message in _latest_messages(entries):
            if (prompt := self.prompt_in(message)) is not None:
                yield UserMessage(prompt)
            elif message.get("type") == "gemini":
                yield from (ThoughtDelta(as_str(idea.get("description"))) for idea in as_dicts(message.get("thoughts")))
                yield TextDelta(text_of(message.get("content")))
                for call in as_dicts(message.get("toolCalls")):
                    yield self.call(as_str(call.get("id")), as_str(call.get("name")), as_dict(call.get("args")))
                    yield from _result(call)

    def portable(self, entries: list[Frame]) -> list[Frame]:
        for entry in entries:
            entry.pop("directories", None)  # More folders to work in.
            for key in ("directories", "sessionId", "projectHash"):
                as_dict(entry.get("$set")).pop(key, None)
        return entries

    def save(self, entries: list[Frame]) -> str:
        if [entry for entry in entries if "sessionId" in entry] != entries[:1]:
            raise ValueError("it must have one header, at its start")
        id, cwd, now = str(uuid.uuid4()), str(self.options.workdir), self.now()
        entries[0] |= {"sessionId": id, "projectHash": hashlib.sha256(cwd.encode()).hexdigest(), "lastUpdated": now}
        files = {}
        if (project := next((name for name, path in self._projects.items() if path == cwd), None)) is None:
            files[f"tmp/{(project := self._free_name())}/.project_root"] = cwd.encode()
        # Gemini, as it loads one, starts an empty file that is named for the current minute.
        files[f"tmp/{project}/chats/session-imported-{id[:8]}.jsonl"] = self.lines(
            [*entries, {"$set": {"lastUpdated": now}}]
        )
        self.files.create(files)
        return id

    def _free_name(self) -> str:
        registry = self.files.read("projects.json").decode("utf-8-sig") if self.files.find("projects.json") else ""
        named = as_dict(as_dict(parse_frame(registry)).get("projects"))
        if re.fullmatch("[a-z0-9-]+", own := as_str(named.get(str(self.options.workdir)))):
            return own
        slug = re.sub("[^a-z0-9]+", "-", self.options.workdir.name.lower()).strip("-") or "project"
        names = (f"{slug}-{count}" if count else slug for count in itertools.count())
        return next(name for name in names if name not in self._projects and name not in named.values())


def _latest_messages(entries: list[Frame]) -> list[Frame]:
    """A message is written again each time that it grows."""
    messages: dict[str, Frame] = {}
    for entry in entries:
        if (undone := as_str(entry.get("$rewindTo"))) in messages:
            while messages.popitem()[0] != undone:
                pass
        elif id := as_str(entry.get("id")):
            messages[id] = entry
    return list(messages.values())


def _result(call: Frame) -> Iterator[Event]:
    if parts := as_dicts(call.get("result")):
        response = as_dict(as_dict(parts[0].get("functionResponse")).get("response"))
        output = as_str(response.get("output") or response.get("error"))
        yield ToolResult(as_str(call.get("id")), output, call.get("status") != "success")
