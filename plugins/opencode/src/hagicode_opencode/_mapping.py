"""What the mappers of both lines share."""

import re
from collections.abc import Iterable

from hagicode import PermissionRequest, TextDelta, ThoughtDelta, ToolCall, ToolResult, Usage
from hagicode.plugin import HOST_SERVER, Frame, Mapped, ToolKind, Withdraw, as_dict, as_float, as_int, as_str
from hagicode_opencode._state import Asked, Call, State

_KINDS: dict[str, ToolKind] = {
    "bash": "execute",
    "shell": "execute",
    "execute": "execute",
    "read": "read",
    "list": "read",
    "webfetch": "read",
    "edit": "edit",
    "write": "edit",
    "patch": "edit",
    "apply_patch": "edit",
    "multiedit": "edit",
    "glob": "search",
    "grep": "search",
    "websearch": "search",
}


def piece(state: State, key: str, text: str, is_thought: bool, parent: str | None) -> list[Mapped]:
    state.streamed[key] = state.streamed.get(key, 0) + len(text)
    return [(ThoughtDelta if is_thought else TextDelta)(text, parent_id=parent)] if text else []


def rest(state: State, key: str, whole: str, is_thought: bool, parent: str | None) -> list[Mapped]:
    """What a snapshot holds beyond the pieces so far."""
    return piece(state, key, whole[state.streamed.get(key, 0) :], is_thought, parent)


def called(id: str, call: Call, input: object, parent: str | None) -> list[Mapped]:
    if call.input is not None:
        return []
    call.input = as_dict(input)
    return [ToolCall(id, call.name, _KINDS.get(call.name, "other"), call.input, parent_id=parent)]


def finished(state: State, id: str, output: str, failed: bool, metadata: Frame, parent: str | None) -> list[Mapped]:
    """A command that fails or is killed still counts as a success of its tool."""
    if (call := state.calls.pop(id, None)) is None:
        return []
    is_error = failed or metadata.get("exit", 0) != 0
    return [*called(id, call, {}, parent), ToolResult(id, output, is_error, parent_id=parent)]


def permission(state: State, data: Frame, action: str, call_id: str, paths: Iterable[str]) -> PermissionRequest:
    id, session = as_str(data.get("id")), as_str(data.get("sessionID"))
    state.asked[id] = Asked(session)
    call, metadata = state.calls.get(call_id), as_dict(data.get("metadata"))
    server = _mcp_server(state, action)
    # In 2.x's code mode the call is a script, and the request is for one tool that the script uses.
    is_whole_call = call is not None and call.input is not None and call.name != "execute"
    input = (call and call.input) if is_whole_call else as_dict(metadata.get("input")) or metadata
    return PermissionRequest(
        id,
        call_id or None,
        call.name if call and is_whole_call and action == "edit" else action,
        "execute" if action == "task" else _KINDS.get(action, "other"),
        input or {},
        tuple(dict.fromkeys(paths)),
        mcp_server=server,
        parent_id=state.children.get(session),
    )


def _mcp_server(state: State, tool: str) -> str | None:
    for server in sorted(state.options.mcp_servers, key=len, reverse=True):
        if not tool.startswith(f"{_safe(server)}_"):
            continue
        # Host tools run unasked, so the prefix is not enough: a project's own server may be called hagicode_x.
        names = (_safe(f"{server}_{getattr(host_tool, 'name', '')}") for host_tool in state.options.tools)
        if server != HOST_SERVER or tool in names:
            return server
    return None


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def settled(state: State, id: object) -> list[Mapped]:
    """Somebody else answered, or a denial took the session's other requests along."""
    return [Withdraw(as_str(id))] if state.asked.pop(as_str(id), None) else []


def usage(step: Frame) -> Usage:
    tokens = as_dict(step.get("tokens"))
    cache, output = as_dict(tokens.get("cache")), as_int(tokens.get("output"))
    return Usage(
        input_tokens=as_int(tokens.get("input")),
        output_tokens=None if output is None else output + (as_int(tokens.get("reasoning")) or 0),
        cache_read_tokens=as_int(cache.get("read")),
        cache_write_tokens=as_int(cache.get("write")),
        cost=as_float(step.get("cost")) or None,  # OpenCode says 0 for a model whose price it does not know.
    )
