"""Saved conversations, from Dsh's logs. Over ACP it lists them without title or time, and replays none."""

import contextlib
import re
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import attrs

from hagicode import Event, ModelInfo, Notice, SessionInfo, TextDelta, ThoughtDelta, ToolResult, UserMessage
from hagicode.plugin import FileCatalog, Frame, as_dict, as_dicts, as_list, as_str, parse_frame, text_of
from hagicode_acp import AcpCatalog
from hagicode_dsh._options import DshOptions
from hagicode_dsh._tools import FILE_TOOLS

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_LOG = "session.v4.jsonl.zstd"
_GRANTS = ("permission/", "sandbox/", "approval/", "schedule/", "goal/", "working-directory/")


class DshCatalog(FileCatalog[DshOptions], AcpCatalog[DshOptions]):
    pattern = "*/{id}/" + _LOG
    tools = {**FILE_TOOLS, "bash": ("execute", ""), "pwsh": ("execute", "")}  # noqa: RUF012

    def root(self) -> Path:
        if self.options.dsh_home:
            return Path(self.options.dsh_home).expanduser().absolute() / "sessions"
        return self.options.workdir / (self.env.get("DSH_HOME") or self.home / ".dsh") / "sessions"

    async def models(self) -> Iterable[ModelInfo]:
        """Dsh's own id is a JSON pair of provider and model."""
        return [ModelInfo("/".join(as_list(parse_frame(m.id))), m.title) for m in await super().models()]

    def lines_in(self, file: BinaryIO) -> Iterator[bytes]:
        with contextlib.suppress(EOFError, zstd.ZstdError), zstd.open(file) as unpacked:  # Its end may be torn.
            yield from unpacked

    def describe(self, name: str, entries: Iterator[Frame]) -> SessionInfo | None:
        if (header := next(entries, {})).get("delegationDepth"):
            return None
        info = super().describe(name, chain([header], entries))
        return info and attrs.evolve(info, id=name.split("/")[1])

    def prompt_in(self, entry: Frame) -> str | None:
        data = as_dict(entry.get("data"))
        is_typed = entry.get("type") == "user/message" and as_dict(data.get("source")).get("kind") == "user"
        return text_of(data.get("content")) if is_typed else None

    def events(self, entries: list[Frame]) -> Iterator[Event]:
        for entry in entries:
            data = as_dict(entry.get("data"))
            message = as_dict(data.get("message"))
            match entry.get("type"):
                case "user/message" if (prompt := self.prompt_in(entry)) is not None:
                    yield UserMessage(prompt)
                case "assistant/message":
                    for block in as_dicts(message.get("content")):
                        yield (TextDelta if block.get("type") == "text" else ThoughtDelta)(as_str(block.get("text")))
                case "tool/call":
                    input = as_dict(parse_frame(as_str(data.get("arguments"))))
                    yield self.call(as_str(data.get("callId")), as_str(data.get("name")), input)
                case "tool/result":
                    output = text_of(message.get("content"))
                    yield ToolResult(as_str(message.get("toolCallId")), output, message.get("isError") is True)
                case "compaction/summary":
                    yield Notice("compaction", "The conversation was compacted.")

    def portable(self, entries: list[Frame]) -> Iterator[Frame]:
        for entry in entries:
            is_grant = as_str(entry.get("type")).startswith(
                _GRANTS
            )  # Blanked, since entries are numbered without gaps.
            yield entry | {"type": "hagicode/omitted", "data": {}, "ignorable": True} if is_grant else entry

    def save(self, entries: list[Frame]) -> str:
        if (entries[0].get("type"), entries[0].get("version")) != ("session", 4):
            raise ValueError("it does not begin as a log of version 4 does")
        id, cwd = str(uuid.uuid4()), str(self.options.workdir)
        header = entries[0] | {"id": id, "cwd": cwd, "createdAt": time.time_ns() // 10**6}
        for entry in entries:
            if "sessionId" in (data := as_dict(entry.get("data"))):
                data["sessionId"] = id
        frames = (zstd.compress(self.lines(part)) for part in ([header], entries[1:]))  # The header stands alone.
        self.files.create({f"{_project_key(cwd)}/{id}/{_LOG}": b"".join(frames)})
        return id


def _project_key(cwd: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        return "~" + found[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper()

    readable = re.sub(r"[^A-Za-z0-9._-]", escaped, re.sub(r"[/\\:]+", "-", cwd))
    return f"--{(readable.lstrip('-') or 'root')[:251]}--"
