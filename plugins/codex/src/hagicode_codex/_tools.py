"""Codex's items as tool calls and their results."""

import json
from typing import Any

from hagicode import ToolCall, ToolResult
from hagicode.plugin import as_dict, as_dicts, as_int, as_str, text_of


def call_of(item: dict[str, Any], parent_id: str | None) -> ToolCall | None:
    """`None` for an item that is no tool call."""
    id = as_str(item.get("id"))

    def fields(*names: str) -> dict[str, Any]:
        return {name: item.get(name) for name in names}

    match item.get("type"):
        case "commandExecution":
            return ToolCall(id, "shell", "execute", fields("command", "cwd"), parent_id=parent_id)
        case "fileChange":
            return ToolCall(id, "apply_patch", "edit", fields("changes"), parent_id=parent_id)
        case "mcpToolCall":
            name = mcp_name(item.get("server"), item.get("tool"))
            return ToolCall(id, name, "other", as_dict(item.get("arguments")), parent_id=parent_id)
        case "collabAgentToolCall":
            return ToolCall(id, as_str(item.get("tool")), "other", fields("prompt"), parent_id=parent_id)
        case "webSearch":
            return ToolCall(id, "web_search", "search", fields("query"), parent_id=parent_id)
        case "imageView":
            return ToolCall(id, "view_image", "read", fields("path"), parent_id=parent_id)
        case "imageGeneration" | "sleep" as name:
            return ToolCall(id, name, parent_id=parent_id)
    return None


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
