"""Codex's items as tool calls and their results."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hagicode import FileChange, ToolCall, ToolResult
from hagicode.plugin import as_dict, as_dicts, as_int, as_str, change_by_patching, change_by_writing, text_of
from hagicode_codex._command import unwrapped


def call_of(item: dict[str, Any], parent_id: str | None, folder: Path) -> ToolCall | None:
    """`None` for an item that is no tool call."""
    call = functools.partial(ToolCall, as_str(item.get("id")), parent_id=parent_id)

    def fields(*names: str) -> dict[str, Any]:
        return {name: item.get(name) for name in names}

    match item.get("type"):
        case "commandExecution":
            return call("shell", "execute", fields("command", "cwd"), **command_fields(item))
        case "fileChange":
            changes = tuple(_changes(item, folder))
            return call("apply_patch", "edit", fields("changes"), paths=changed_paths(item), changes=changes)
        case "mcpToolCall":
            return call(mcp_name(item.get("server"), item.get("tool")), "other", as_dict(item.get("arguments")))
        case "collabAgentToolCall":
            return call(as_str(item.get("tool")), "other", fields("prompt"))
        case "webSearch":
            url = as_str(as_dict(item.get("action")).get("url")) or None
            return call("web_search", "search", fields("query"), url=url, uses_network=True)
        case "imageView":
            return call("view_image", "read", fields("path"), paths=tuple(filter(None, [as_str(item.get("path"))])))
        case "imageGeneration" | "sleep" as name:
            return call(name)
    return None


def command_fields(holder: dict[str, Any]) -> dict[str, Any]:
    line = as_str(holder.get("command"))
    return {"command": unwrapped(line) if line else None, "cwd": as_str(holder.get("cwd")) or None}


def _changes(patch: dict[str, Any], folder: Path) -> Iterator[FileChange]:
    """Codex's `diff` is the file's whole text, unless the file is updated."""
    for change in as_dicts(patch.get("changes")):
        path, diff, kind = as_str(change.get("path")), as_str(change.get("diff")), as_dict(change.get("kind"))
        if path and kind.get("type") in ("add", "delete"):
            yield change_by_writing(folder, path, diff if kind["type"] == "add" else None)
        elif path:
            yield change_by_patching(folder, path, diff.removesuffix(f"\n\nMoved to: {kind.get('move_path')}"))


def mcp_name(server: object, tool: object) -> str:
    return f"mcp__{as_str(server)}__{as_str(tool)}"


def result_of(call: ToolCall, item: dict[str, Any]) -> ToolResult:
    status = as_str(item.get("status"))
    failed = status not in ("", "completed") or bool(as_int(item.get("exitCode")))
    output = "Permission was not granted." if status == "declined" else _output(item, failed)
    return ToolResult(call.id, output, failed, parent_id=call.parent_id)


def _output(item: dict[str, Any], failed: bool) -> str:
    match item.get("type"):
        case "fileChange" if not failed:
            return "\n".join(changed_paths(item))
        case "mcpToolCall":
            result = as_dict(item.get("result"))
            text = as_str(as_dict(item.get("error")).get("message")) or text_of(result.get("content"))
            structured = result.get("structuredContent")
            return text or ("" if structured is None else json.dumps(structured, ensure_ascii=False))
        case "collabAgentToolCall":
            states = map(as_dict, as_dict(item.get("agentsStates")).values())
            return "\n".join(message for state in states if (message := as_str(state.get("message"))))
    return as_str(item.get("aggregatedOutput"))


def changed_paths(patch: dict[str, Any]) -> tuple[str, ...]:
    """Every path that a patch touches, the target of a move too."""
    changes = as_dicts(patch.get("changes"))
    paths = (path for change in changes for path in (change.get("path"), as_dict(change.get("kind")).get("move_path")))
    return tuple(filter(None, map(as_str, paths)))
