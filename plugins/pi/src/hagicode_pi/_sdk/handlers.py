"""Runs the functions of Python extensions, and checks what they give."""

import copy
import json
import logging
import os
from collections.abc import Mapping
from typing import Any

import anyio

from hagicode.plugin import Frame, Wire, call_handler
from hagicode_pi._bridge import BridgeState
from hagicode_pi._extension import Entry
from hagicode_pi._sdk.client import PiContext

log = logging.getLogger("hagicode")

# Pi ignores a key that it does not know, so a misspelt "block" would let the call through.
_RESULT_KEYS = {
    "tool_call": {"block", "reason", "terminate", "input"},
    "tool_result": {"content", "details", "structuredContent", "isError", "usage"},
    "input": {"action", "text", "images"},
    "before_agent_start": {"systemPrompt", "message"},
    "context": {"messages"},
    "context_with_system": {"messages"},
    "message_end": {"message"},
    "turn_end": {"entries", "continue"},
    "agent_before_settle": {"entries", "continue"},
    "resources_discover": {"skillPaths", "promptPaths", "themePaths"},
    "user_bash": {"result"},
    "session_before_switch": {"cancel"},
    "session_before_fork": {"cancel", "skipConversationRestore"},
    "session_before_compact": {"cancel", "compaction"},
    "session_before_tree": {"cancel", "summary", "customInstructions", "replaceInstructions", "label"},
}
_TOOL_KEYS = {"content", "details", "structuredContent", "isError", "terminate"}


async def run_entry(entry: Entry, data: Any, tool_call_id: str, wire: Wire, state: BridgeState) -> Frame | None:
    """The fields that answer Pi's dialog, or `None` if the function failed."""
    context = PiContext(wire, state, tool_call_id)
    try:
        if entry.kind != "ui":
            is_tool_call = (entry.kind, entry.name) == ("event", "tool_call")
            original_input = copy.deepcopy(data["input"]) if is_tool_call else None
            result = _result(entry, await call_handler(entry.function, data, context))
            if is_tool_call and data["input"] != original_input:  # Changed in place, which is Pi's own way.
                result = {"input": data["input"], **(result or {})}
            return {"value": json.dumps({"result": result}, allow_nan=False)}
        with anyio.move_on_after(state.options.answer_timeout):
            return _dialog_answer(data, await call_handler(entry.function, data, context))
        return {"cancelled": True}
    except Exception:
        log.exception("The Python function for Pi's %s %s failed", entry.kind, entry.name)
        return None


def _result(entry: Entry, value: Any) -> Frame | None:
    if entry.kind == "tool":
        is_pi_result = isinstance(value, Mapping) and "content" in value and value.keys() <= _TOOL_KEYS
        text = value if is_pi_result or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return _with_blocks(value if is_pi_result else {"content": text})
    if entry.kind != "event" or entry.name not in _RESULT_KEYS or value is None:
        return None
    if not isinstance(value, Mapping) or not value.keys() <= _RESULT_KEYS[entry.name]:
        raise TypeError(f"A handler of {entry.name} gives None, or a dict with {sorted(_RESULT_KEYS[entry.name])}.")
    if entry.name == "input":
        result = {"action": "transform" if "text" in value else "continue", **value}
        if result["action"] not in ("continue", "transform", "handled"):
            raise ValueError("The action for an input is continue, transform or handled.")
        return result
    if entry.name == "resources_discover":
        if not all(isinstance(paths, list | tuple) for paths in value.values()):
            raise TypeError("Each kind of resource takes a list of paths.")
        return {kind: [os.fspath(path) for path in paths] for kind, paths in value.items()}
    if not isinstance(value.get("input", {}), Mapping):
        raise TypeError("A tool's new input must be a dict.")
    return _with_blocks(value)


def _with_blocks(result: Mapping[str, Any]) -> Frame:
    content = result.get("content")
    if not isinstance(content, str | list) and "content" in result:
        raise TypeError("`content` is text, or a list of Pi's content blocks.")
    return {**result, "content": [{"type": "text", "text": content}]} if isinstance(content, str) else dict(result)


def _dialog_answer(dialog: Frame, value: Any) -> Frame:
    method = dialog["method"]
    if value is None or method not in ("select", "confirm", "input", "editor"):
        return {"cancelled": True}
    if not isinstance(value, bool if method == "confirm" else str):
        raise TypeError("The answer to confirm is a bool, and to the other dialogs text; None cancels.")
    if method == "select" and value not in dialog["options"]:
        raise ValueError("The answer to select must be one of its options.")
    return {"confirmed" if method == "confirm" else "value": value}
