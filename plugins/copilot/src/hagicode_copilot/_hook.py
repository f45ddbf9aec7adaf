"""The hook in which Copilot shows us each call: after the user's own hooks, and before its own checks."""

from collections.abc import Iterator

from hagicode import Allow, Deny, PermissionRequest, ToolCall
from hagicode.plugin import Alarm, Answer, Frame, Mapped, Preview, Send, as_dict, as_str, mcp_origin
from hagicode_copilot._state import State
from hagicode_copilot._tools import REMOTE_SEARCHES, input_of, kind_of, shape_of

NO_CALL_CAME = "hagicode.noCallCame"
_SECONDS_FOR_THE_CALL = 2


def on_hook(frame: Frame, state: State) -> list[Mapped]:
    params = as_dict(frame.get("params"))
    tool = as_str((seen := as_dict(params.get("input"))).get("toolName"))
    is_watched = tool != "ask_user" and (state.options.ask_always or _is_gated(tool, state))
    if params.get("hookType") != "preToolUse" or not is_watched:
        return [Send(state.rpc.result(frame["id"], {}))]
    if state.unprompted:
        return [Send(_denial(frame["id"], Deny(), state))]
    state.turn.early_hooks.append((frame["id"], seen))
    return [*release_hooks(state)] or [Alarm(NO_CALL_CAME, _SECONDS_FOR_THE_CALL, {"method": NO_CALL_CAME})]


def release_hooks(state: State, *, all: bool = False) -> Iterator[Mapped]:
    """A subagent's hook can come before its call, which alone has the id."""
    for id, seen in list(state.turn.early_hooks):
        tool, input = as_str(seen.get("toolName")), input_of(seen.get("toolArgs"))
        parent = state.subagents.get(agent := as_str(seen.get("agentId")), agent) or None
        if (call := _call_of(tool, input, parent, state)) or all:
            state.turn.early_hooks.remove((id, seen))
            yield _held(id, call or ToolCall("", tool, parent_id=parent), input, state)


def _is_gated(tool: str, state: State) -> bool:
    """Copilot itself does not ask about these. Once it checks commands, it runs the read-only ones."""
    return tool in REMOTE_SEARCHES or (state.checks_commands and kind_of(tool) == "execute")


def _held(id: object, call: ToolCall, input: Frame, state: State) -> Mapped:
    tool, turn, go_on = call.name, state.turn, state.rpc.result(id, {})
    turn.hooked.add(call.id)
    if call.id in turn.approved and call.input == input:  # The user's own hook has had it asked already.
        return Send(go_on)
    server, mcp_tool = mcp_origin(tool, state.options, "{server}-")
    server, mcp_tool = state.mcp_tools.get(tool, (server, mcp_tool))
    shape = shape_of(tool, input, state.options.workdir)
    request = PermissionRequest(
        f"hook-{id}",
        call.id or None,
        tool,
        "read" if kind_of(tool) == "search" and shape.get("paths") else kind_of(tool),  # As in Copilot's own request.
        input,
        mcp_server=server,
        mcp_tool=mcp_tool,
        parent_id=call.parent_id,
        **shape,
    )
    turn.held[request.id] = id
    return request if _is_gated(tool, state) else Preview(request, go_on)


def _call_of(tool: str, input: Frame, parent: str | None, state: State) -> ToolCall | None:
    """The hook has no call id, and one of the user's may have changed the input."""
    calls = [call for call in state.turn.calls.values() if (call.name, call.parent_id) == (tool, parent)]
    waiting = [call for call in calls if call.id not in state.turn.hooked]
    return next((call for call in waiting if call.input == input), waiting[0] if len(waiting) == 1 else None)


def answer_hook(request: PermissionRequest, answer: Answer, state: State) -> Frame:
    """An approval in the hook's own words would skip the user's deny rules, so Copilot is only let go on."""
    id = state.turn.held.pop(request.id)
    if not isinstance(answer, Allow):
        return _denial(id, answer if isinstance(answer, Deny) else Deny(), state)
    if request.tool_call_id:
        state.turn.approved.add(request.tool_call_id)
    return state.rpc.result(id, {})


def _denial(id: object, denial: Deny, state: State) -> Frame:
    reason = denial.message.strip() or Deny().message
    return state.rpc.result(id, {"output": {"permissionDecision": "deny", "permissionDecisionReason": reason}})
