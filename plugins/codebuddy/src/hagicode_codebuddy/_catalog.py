"""Saved conversations, from CodeBuddy's files, since it lists none over ACP."""

import base64
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

from hagicode import Event, Notice, TextDelta, ThoughtDelta, ToolResult, UserMessage
from hagicode.plugin import FileCatalog, Frame, as_dict, as_str, parse_frame, text_of
from hagicode_acp import AcpCatalog
from hagicode_codebuddy._options import CodeBuddyOptions
from hagicode_codebuddy._tools import FILE_TOOLS

_CONTEXT = ("message", "reasoning", "function_call", "function_call_result")
_OWN_WORDS = ("<system-reminder", "<command-", "<local-command-", "<cb_summary>", "<task-notification>")


class CodeBuddyCatalog(FileCatalog[CodeBuddyOptions], AcpCatalog[CodeBuddyOptions]):
    tools = {**FILE_TOOLS, "Bash": ("execute", ""), "PowerShell": ("execute", "")}  # noqa: RUF012
    title_fields = {"custom-title": "customTitle", "ai-title": "aiTitle", "topic": "topic"}  # noqa: RUF012

    def root(self) -> Path:
        return self.options.workdir / (self.env.get("CODEBUDDY_CONFIG_DIR") or self.home / ".codebuddy") / "projects"

    def prompt_in(self, entry: Frame) -> str | None:
        if entry.get("role") != "user" or _is_compaction(entry) or as_dict(entry.get("providerData")).get("isMeta"):
            return None
        text = re.sub(r"\n?<image_local_path>.*</image_local_path>", "", text_of(entry.get("content")))
        return None if text.startswith(_OWN_WORDS) else text

    def events(self, entries: list[Frame]) -> Iterator[Event]:
        for entry in self.last_branch([entry for entry in entries if entry.get("type") in _CONTEXT], "id", "parentId"):
            id, output = as_str(entry.get("callId")), entry.get("output")
            if (prompt := self.prompt_in(entry)) is not None:
                yield UserMessage(prompt)
            elif _is_compaction(entry):
                if entry.get("role") == "assistant" or entry["providerData"].get("isSummary"):
                    yield Notice("compaction", "The conversation was compacted.")
            elif entry.get("role") == "assistant":
                yield TextDelta(text_of(entry.get("content")))
            elif entry["type"] == "reasoning":
                yield ThoughtDelta(text_of(entry.get("rawContent")) or text_of(entry.get("content")))
            elif entry["type"] == "function_call":
                yield self.call(id, as_str(entry.get("name")), as_dict(parse_frame(as_str(entry.get("arguments")))))
            elif entry["type"] == "function_call_result":
                text = as_str(as_dict(output).get("text")) or text_of(output)
                yield ToolResult(id, text, entry.get("status") != "completed")

    def portable(self, entries: list[Frame]) -> Iterator[Frame]:
        return (entry for entry in entries if entry.get("type") in (*_CONTEXT, *self.title_fields))

    def inlined(self, name: str, value: Frame) -> Frame:
        ref = as_dict(value.get("image")) or value
        if ref.get("type") != "image_blob_ref" or not re.fullmatch("[0-9a-f]{64}", id := as_str(ref.get("blob_id"))):
            return value
        blobs = self.store(self.root().with_name("blobs"))
        for blob in blobs.find(f"{id[:2]}/{id}*"):
            url = f"data:{as_str(ref.get('mime'))};base64,{base64.b64encode(blobs.read(blob)).decode()}"
            return {"type": "input_image", "image": url}
        return value

    def save(self, entries: list[Frame]) -> str:
        id, cwd = str(uuid.uuid4()), str(self.options.workdir)
        slug = re.sub(r"[-/\\:]+", "-", cwd).strip("-")
        self.files.create({f"{slug}/{id}.jsonl": self.lines(e | {"sessionId": id, "cwd": cwd} for e in entries)})
        return id


def _is_compaction(entry: Frame) -> bool:
    about = as_dict(entry.get("providerData"))
    return about.get("agent") == "compact" or about.get("isCompactInternal") is True
