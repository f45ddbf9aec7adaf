"""Merges `tool_call` and `tool_call_update` into one call and one result."""

import json
import re
from collections.abc import Callable
from typing import Any

import attrs

from hagicode import ToolCall, ToolResult, ToolUpdate
from hagicode.plugin import Frame, Mapped, ToolKind, as_dict, as_dicts, as_str, mcp_origin, text_of
from hagicode_acp._intent import PATH_KEYS, diffs_in, intent_of
from hagicode_acp._quirks import Tool
from hagicode_acp._state import Call, State, Turn

# `delete` and `move` are left out: "edits" must not approve the removal of a folder, or an unnamed target.
_KINDS: dict[str, ToolKind] = {"execute": "execute", "read": "read", "edit": "edit", "search": "search"}
_ENDED = ("completed", "failed")


def merged(fields: Frame, update: Frame) -> Frame:
    return {**fields, **{key: value for key, value in update.items() if value is not None}}


def read_tool(fields: Frame, first_title: str, state: State) -> Tool:
    """Agents that give no `name` put it in the first title, and a description in later ones."""
    content = as_dicts(fields.get("content"))
    diffs = diffs_in(fields)
    tool = Tool(
        name=as_str(fields.get("name")) or first_title or as_str(fields.get("title")),
        kind=_KINDS.get(as_str(fields.get("kind")), "other"),
        input=as_dict(fields.get("rawInput")) or _input_of(diffs),
        output=text_of([item.get("content") for item in content]) or _text(fields.get("rawOutput")),
        paths=tuple(as_str(item.get("path")) for item in [*as_dicts(fields.get("locations")), *diffs]),
        failed=fields.get("status") == "failed",
        ready=fields.get("rawInput") != {} or fields.get("status") == "in_progress",
        uses_network=fields.get("kind") == "fetch",
        raw=fields,
    )
    tool = state.quirks.tool(attrs.evolve(tool, paths=tuple(filter(None, (*tool.paths, *_paths_in(tool.input))))))
    paths = tuple(dict.fromkeys(filter(None, tool.paths)))
    return _with_origin(attrs.evolve(tool, paths=paths), state)


def _input_of(diffs: list[Frame]) -> dict[str, Any]:
    return {key: diffs[0].get(key) for key in ("path", "oldText", "newText")} if len(diffs) == 1 else {}


def _paths_in(input: dict[str, Any]) -> list[str]:
    return [as_str(input.get(key)) for key in PATH_KEYS]


def _text(output: object) -> str:
    if output is None or isinstance(output, str):
        return output or ""
    fields = as_dict(output)
    blocks = text_of(output) or text_of(fields.get("content"))
    return as_str(fields.get("text")) or blocks or json.dumps(output, ensure_ascii=False)


def _with_origin(tool: Tool, state: State) -> Tool:
    # A title may be the model's own text, such as a command, and a host tool runs unasked.
    if tool.mcp_tool or (not tool.mcp_server and tool.kind != "other") or not re.fullmatch(r"[\w.-]+", tool.name):
        return tool
    options, prefix, servers = state.options, state.quirks.mcp_prefix, filter(None, [tool.mcp_server])
    server, name = mcp_origin(tool.name, options, prefix, servers=servers, spell=_spelling_in(tool.name))
    return attrs.evolve(tool, mcp_server=server, mcp_tool=name) if tool.mcp_server in (None, server) else tool


def _spelling_in(name: str) -> Callable[[str], str]:
    """Some agents keep the dots in a server's name, and others replace them."""
    return lambda part: part if part in name else re.sub(r"[^A-Za-z0-9_-]", "_", part)


def announce(call: Call, tool: Tool, state: State) -> list[Mapped]:
    if call.announced:
        return []
    call.announced = True
    intent = intent_of(tool, state.options.workdir)
    return [ToolCall(call.id, tool.name, tool.kind, tool.input, paths=tool.paths, parent_id=call.parent_id, **intent)]


def map_tool(update: Frame, parent_id: str | None, turn: Turn, state: State) -> list[Mapped]:
    id, is_update = as_str(update.get("toolCallId")), update["sessionUpdate"] == "tool_call_update"
    if not id or id in turn.finished:
        return []
    if id not in turn.calls:
        # A bare update is the tail of an earlier turn's call. A fuller one is all that Gemini sends for a bad input.
        if is_update and not (update.get("title") or update.get("kind")):
            return []
        turn.calls[id] = Call(id, parent_id, as_str(update.get("title")))
        turn.has_output, turn.declined_last = True, False
    call = turn.calls[id]
    turn.spoke_last = turn.is_mid_message = False
    has_ended = update.get("status") in _ENDED
    if has_ended and update.get("rawOutput") is not None:
        call.fields.pop("content", None)  # It described the call, not its outcome.
    call.fields = merged(call.fields, update)
    tool = read_tool(call.fields, call.title, state)
    items = announce(call, tool, state) if tool.ready or has_ended else []
    if has_ended:
        del turn.calls[id]
        turn.finished.add(id)
        was_stopped = turn.cancelling and tool.kind == "execute"  # Gemini calls a killed command completed.
        items.append(
            ToolResult(id, tool.output, tool.failed or call.unapproved or was_stopped, parent_id=call.parent_id)
        )
    elif call.announced and is_update and update.get("content") and tool.output not in ("", call.shown):
        items.append(ToolUpdate(id, tool.output.removeprefix(call.shown), parent_id=call.parent_id))
        call.shown = tool.output
    return items


def end_silent_calls(turn: Turn, state: State) -> list[Mapped]:
    items: list[Mapped] = []
    for call in list(turn.calls.values()):
        if (tool := read_tool(call.fields, call.title, state)).ends_silently:
            del turn.calls[call.id]
            turn.finished.add(call.id)
            output = "Permission was not granted." if call.unapproved else "The agent did not report the outcome."
            items += [
                *announce(call, tool, state),
                ToolResult(call.id, output, call.unapproved, parent_id=call.parent_id),
            ]
    return items
