"""Permission requests and questions, both of which the CLI sends as can_use_tool."""

import re
from collections.abc import Iterator

from hagicode import Allow, Deny, PermissionRequest, Question, QuestionRequest
from hagicode.plugin import Answer, Frame, Mapped, Request, Send, ToolKind, as_dict, as_dicts, as_str, choices_of
from hagicode_claude_code._state import State

TOOL_KINDS: dict[str, ToolKind] = {
    **dict.fromkeys(("Bash", "PowerShell", "Monitor"), "execute"),
    **dict.fromkeys(("Edit", "MultiEdit", "Write", "NotebookEdit"), "edit"),
    **dict.fromkeys(("Glob", "Grep", "WebSearch", "ToolSearch"), "search"),
    "Read": "read",
}


def _response(id: object, **body: object) -> Frame:
    return {"type": "control_response", "response": {"request_id": id, **body}}


def _denial(id: str, message: str) -> Frame:
    return _response(id, subtype="success", response={"behavior": "deny", "message": message})


def on_request(frame: Frame, state: State) -> Iterator[Mapped]:
    id, request = as_str(frame.get("request_id")), as_dict(frame.get("request"))
    if request.get("subtype") != "can_use_tool":
        yield Send(_response(frame.get("request_id"), subtype="error", error="The host does not handle this request."))
        return
    if not state.is_ours:
        yield Send(_denial(id, Deny().message))
        return
    tool, input = as_str(request.get("tool_name")), as_dict(request.get("input"))
    parent = state.subagent_calls.get(call := as_str(request.get("tool_use_id")))
    state.request_inputs[id] = input
    if tool == "AskUserQuestion":
        yield QuestionRequest(id, tuple(map(_question, as_dicts(input.get("questions")))), parent_id=parent)
        return
    paths = [as_str(path) for path in (input.get("file_path"), input.get("notebook_path"), request.get("blocked_path"))]
    yield PermissionRequest(
        id,
        call or None,
        tool,
        TOOL_KINDS.get(tool, "other"),
        input,
        tuple(dict.fromkeys(filter(None, paths))),
        mcp_server=_server_of(tool, state),
        parent_id=parent,
    )


def _server_of(tool: str, state: State) -> str | None:
    """A tool's name holds its server's, with odd characters replaced. Where two would fit, neither is claimed."""
    prefixes = {server: f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', server)}__" for server in state.mcp_servers}
    servers = [server for server, prefix in prefixes.items() if tool.startswith(prefix)]
    return servers[0] if len(servers) == 1 else None


def _question(asked: Frame) -> Question:
    return Question(
        as_str(asked.get("question")),
        as_str(asked.get("header")),
        choices_of(asked.get("options")),
        bool(asked.get("multiSelect")),
    )


def answer_frame(request: Request, answer: Answer, state: State) -> Frame:
    input = state.request_inputs.pop(request.id, {})
    if answer is None or isinstance(answer, Deny):
        return _denial(request.id, answer.message if answer else "The user declined to answer.")
    if isinstance(answer, Allow):
        input = input if answer.input is None else answer.input
    else:
        input = {**input, "answers": {text: ", ".join(values) for text, values in answer.items()}}
    return _response(request.id, subtype="success", response={"behavior": "allow", "updatedInput": input})
