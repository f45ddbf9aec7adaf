"""Frames of Copilot's SDK server to events."""

from collections.abc import Iterable
from typing import Any

from hagicode import (
    Allow,
    Deny,
    Notice,
    PlanUpdate,
    SessionStarted,
    TextDelta,
    ThoughtDelta,
    ToolCall,
    ToolResult,
    ToolUpdate,
    TurnError,
    Unrecognized,
    Usage,
)
from hagicode.plugin import (
    Alarm,
    End,
    ErrorKind,
    Frame,
    Mapped,
    Send,
    StopReason,
    Withdraw,
    as_dict,
    as_dicts,
    as_int,
    as_str,
    kind_of_status,
    plan_step,
)
from hagicode_copilot._answer import follow_answer, follow_subagent
from hagicode_copilot._hook import NO_CALL_CAME, on_hook, release_hooks
from hagicode_copilot._requests import answer_frames, decline_open_questions, is_approved, permission_of, question_of
from hagicode_copilot._state import State, Turn
from hagicode_copilot._tools import input_of, kind_of, shape_of

_OVERDUE = "hagicode.backgroundOverdue"
_READ_PLAN = "session.plan.readSqlTodos"
_DECISION = "session.permissions.handlePendingPermissionRequest"

# Bookkeeping, or what other frames say too. Some hold the whole prompt, so they must not reach a caller's log.
_QUIET_METHODS = ("session.lifecycle", "host.event")
_QUIET_FAMILIES = frozenset(
    {"abort", "agent", "assistant", "capabilities", "commands", "hook", "mcp", "model", "pending_messages"}
    | {"permission", "prompt_cache_break", "sandbox", "session", "skill", "subagent", "system", "tool", "tool_search"}
    | {"user", "user_input"}
)
_ERROR_KINDS: dict[str, ErrorKind] = {
    "authentication": "auth",
    "authorization": "auth",
    "quota": "rate_limit",
    "rate_limit": "rate_limit",
}


def map_frame(frame: Frame, state: State) -> Iterable[Mapped]:
    method = frame.get("method")
    if method == "session.event":
        event = as_dict(as_dict(frame.get("params")).get("event"))
        kind, data, agent = as_str(event.get("type")), as_dict(event.get("data")), as_str(event.get("agentId"))
        parent = state.subagents.get(agent, agent) if agent else None
        if kind == "assistant.message_delta" and not state.unprompted:
            turn, text = state.turn, as_str(data.get("deltaContent"))
            turn.streamed.add(as_str(data.get("messageId")))
            if parent is not None:
                turn.subagent_text.setdefault(parent, []).append(text)
            elif turn.aside:
                return ()
            return (TextDelta(text, parent_id=parent),)
        if kind == "subagent.started":
            state.subagents[agent] = as_str(data.get("toolCallId"))
        mapped = _event(kind, data, parent, state)
        return [Unrecognized(frame)] if mapped is None else mapped
    if method is None:
        return _reply(frame, state)
    if "id" in frame:
        if method == "hooks.invoke":
            return on_hook(frame, state)
        if method != "userInput.request":
            return [Send(state.rpc.error(frame["id"])), Unrecognized(frame)]
        question = question_of(frame, state)
        return map(Send, decline_open_questions(state)) if state.unprompted else [question]
    if method == NO_CALL_CAME:
        return release_hooks(state, all=True)
    if method == _OVERDUE:
        waited = f"Background work still ran after {state.options.background_timeout:g} s, and was stopped."
        return [Notice("warning", waited), _end(state.turn, retire=True)]
    return [] if method in _QUIET_METHODS else [Unrecognized(frame)]


def _event(kind: str, data: dict[str, Any], parent: str | None, state: State) -> list[Mapped] | None:
    """`None` for an event that is unknown."""
    mapped = _lifecycle(kind, data, state) if parent is None else None
    if state.unprompted:
        return _unprompted(kind, data, state) if mapped is None else mapped
    turn = state.turn
    marks = list(follow_answer(kind, data, turn) if parent is None else follow_subagent(kind, parent, turn))
    if mapped is None:
        mapped = _activity(kind, data, parent, state)
    return None if mapped is None else [*marks, *mapped]


def _reply(frame: Frame, state: State) -> list[Mapped]:
    if (answered := state.rpc.reply(frame)) is None:
        return [Unrecognized(frame)]
    method, reply = answered
    result = as_dict(reply.result)
    if method in ("session.create", "session.resume") and (session := as_str(result.get("sessionId"))):
        state.session = session
        return [SessionStarted(session, resumed=method == "session.resume"), reply]
    if method == _READ_PLAN and not reply.error:
        steps = (plan_step(row.get("title"), row.get("status")) for row in as_dicts(result.get("rows")))
        return [PlanUpdate(tuple(steps))]
    if method == _DECISION and reply.error:  # The tool would wait for ever.
        return [End(TurnError("protocol", f"Copilot refused a decision: {reply.error.message}"), retire=True)]
    return [reply]


def _lifecycle(kind: str, data: dict[str, Any], state: State) -> list[Mapped] | None:
    """Where the main agent's turns begin and end."""
    turn = state.turn
    match kind:
        case "user.message":
            state.unprompted = not turn.running
        case "assistant.turn_start":
            state.unprompted |= not turn.running
            return [Alarm("background", None)]
        case "session.idle":
            was_unprompted, state.unprompted = state.unprompted, False
            if was_unprompted and not turn.stopping:
                return []
            turn.running = False
            cancelled = turn.stopping or bool(data.get("aborted"))
            # An abort spares detached commands, but the end of the process does not.
            return [_end(turn, cancelled=cancelled, retire=turn.stopping and turn.detached)]
        case "session.shutdown":
            reason = as_str(data.get("errorReason")) or "no reason given"
            return [End(TurnError("crashed", f"Copilot closed the session: {reason}"), retire=True)]
        case "session.warning" if data.get("warningType") == "policy_blocked" and turn.running and not turn.accepted:
            turn.error = TurnError("model", f"A hook blocked the prompt: {as_str(data.get('message'))}")
            turn.stop_reason, state.unprompted = "blocked", False
        case _ if state.unprompted:
            return None
        case "assistant.idle":  # `session.idle` follows once background work is done too.
            return [Alarm("background", state.options.background_timeout, {"method": _OVERDUE})]
        case "session.error" if not turn.aside:
            turn.error = _error(data)
            turn.stop_reason = turn.stop_reason or _stop_reason(data)
        case "session.todos_changed":
            return [Send(state.request(_READ_PLAN))]
        case _:
            return None
    return []


def _end(turn: Turn, *, retire: bool, cancelled: bool = False) -> End:
    return End(turn.error, cancelled=cancelled, retire=retire, stop_reason=turn.stop_reason or "end")


def _stop_reason(error: dict[str, Any]) -> StopReason | None:
    if error.get("errorType") == "context_limit":
        return "context_limit"
    return "empty" if as_str(error.get("message")).startswith("No response was returned") else None


def _error(data: dict[str, Any]) -> TurnError:
    message = " ".join(as_str(data.get("message")).split()) or "Copilot gave no reason"
    kind = _ERROR_KINDS.get(as_str(data.get("errorType"))) or kind_of_status(as_int(data.get("statusCode")))
    return TurnError("auth" if "No GitHub OAuth token" in message else kind, message)


def _unprompted(kind: str, data: dict[str, Any], state: State) -> list[Mapped]:
    """Work that nobody asked for gets no permission, and is no part of the next answer."""
    if kind != "permission.requested":
        return []
    return [*map(Send, answer_frames(permission_of(data, None, state), Deny(), state))]


def _activity(kind: str, data: dict[str, Any], parent: str | None, state: State) -> list[Mapped] | None:
    turn, call_id = state.turn, as_str(data.get("toolCallId"))
    match kind:
        case "assistant.reasoning_delta" | "assistant.reasoning" | "assistant.message" if turn.aside and not parent:
            return []
        case "assistant.reasoning_delta":
            turn.streamed.add(as_str(data.get("reasoningId")))
            return [ThoughtDelta(as_str(data.get("deltaContent")), parent_id=parent)]
        case "assistant.reasoning" if as_str(data.get("reasoningId")) not in turn.streamed:
            return [ThoughtDelta(text, parent_id=parent)] if (text := as_str(data.get("content"))) else []
        case "assistant.message" if as_str(data.get("messageId")) not in turn.streamed:
            return [TextDelta(text, parent_id=parent)] if (text := as_str(data.get("content"))) else []
        case "tool.execution_start" if call_id not in turn.calls:
            return [tool_call(call_id, data, parent, state), *release_hooks(state)]
        case "tool.shell_output" | "tool.execution_progress" if call_id in turn.calls:
            return [ToolUpdate(call_id, as_str(data.get("text") or data.get("progressMessage")), parent_id=parent)]
        case "tool.execution_complete" if turn.calls.pop(call_id, None):
            return [tool_result(call_id, data, parent)]
        case "permission.requested" if not data.get("resolvedByHook"):
            request = permission_of(data, parent, state)
            return [*map(Send, answer_frames(request, Allow(), state))] if is_approved(data, state) else [request]
        case "permission.completed":
            return [Withdraw(as_str(data.get("requestId")))]
        case "assistant.usage":
            return [_usage(data)]
        case "model.call_failure":
            turn.failure = data
        case "assistant.turn_retry":
            reason = as_str(turn.failure.get("errorMessage")) or as_str(data.get("reason"))
            return [Notice("retry", reason, status=as_int(turn.failure.get("statusCode")), parent_id=parent)]
        case "session.compaction_complete" if data.get("success"):
            return [Notice("compaction", "Copilot summarised the conversation so far.", parent_id=parent)]
        case "session.warning" | "session.error":  # A subagent's error does not fail the turn.
            return [Notice("warning", as_str(data.get("message")), parent_id=parent)]
        case "session.mcp_server_status_changed" if data.get("status") in ("failed", "needs-auth"):
            reason = as_str(data.get("error") or data["status"])
            return [Notice("warning", f"The MCP server {as_str(data.get('serverName'))} is not available: {reason}")]
    return [] if kind.partition(".")[0] in _QUIET_FAMILIES else None


def tool_call(id: str, data: dict[str, Any], parent: str | None, state: State) -> ToolCall:
    name, input = as_str(data.get("toolName")), input_of(data.get("arguments"))
    if server := as_str(data.get("mcpServerName")):
        state.mcp_tools[name] = (server, as_str(data.get("mcpToolName")))
    shape = shape_of(name, input, state.options.workdir)
    state.turn.calls[id] = call = ToolCall(id, name, kind_of(name), input, parent_id=parent, **shape)
    state.turn.detached |= bool(input.get("detach"))
    return call


def tool_result(id: str, data: dict[str, Any], parent: str | None) -> ToolResult:
    output = as_str(as_dict(data.get("result")).get("content")) or as_str(as_dict(data.get("error")).get("message"))
    failed = not data.get("success") or bool(as_dict(data.get("shellExecution")).get("exitCode"))
    return ToolResult(id, output, failed, parent_id=parent)


def _usage(data: dict[str, Any]) -> Usage:
    """Copilot counts cached tokens inside the input, and its `cost` is a billing multiplier, not dollars."""
    taken, read, written = (as_int(data.get(f"{kind}Tokens")) for kind in ("input", "cacheRead", "cacheWrite"))
    fresh = None if taken is None else max(taken - (read or 0) - (written or 0), 0)
    made = as_int(data.get("outputTokens"))
    return Usage(input_tokens=fresh, output_tokens=made, cache_read_tokens=read, cache_write_tokens=written)
