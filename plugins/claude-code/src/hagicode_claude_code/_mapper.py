"""Claude Code's stream-json frames as events."""

from collections.abc import Callable, Iterable, Iterator

from hagicode import (
    Notice,
    PlanUpdate,
    SessionStarted,
    TextDelta,
    ThoughtDelta,
    ToolCall,
    ToolResult,
    TurnError,
    Unrecognized,
)
from hagicode.plugin import (
    CallFailed,
    Frame,
    Mapped,
    NextMessage,
    Reply,
    Withdraw,
    as_dict,
    as_dicts,
    as_int,
    as_str,
    hookimpl,
    plan_step,
    text_of,
)
from hagicode_claude_code import _ending
from hagicode_claude_code._requests import TOOL_KINDS, on_request
from hagicode_claude_code._state import State
from hagicode_claude_code._work import OVERDUE

_TASK_FRAMES = ("background_tasks_changed", "task_started", "task_updated", "task_notification")
_QUIET_SYSTEM_FRAMES = (
    "status",
    "thinking_tokens",
    "task_progress",
    "hook_started",
    "hook_progress",
    "hook_response",
    "permission_denied",
    "commands_changed",
)


@hookimpl
def map_event(frame: Frame, state: State) -> Iterable[Mapped]:
    kind = frame.get("type")
    if kind == "stream_event":
        try:
            text = frame["event"]["delta"]["text"]
        except (KeyError, TypeError):
            return _on_stream_event(frame, state)
        if type(text) is str and state.is_ours and frame.get("parent_tool_use_id") is None:
            state.has_streamed = True
            return (TextDelta(text),)
    handler = _HANDLERS.get(as_str(kind))
    return handler(frame, state) if handler else (Unrecognized(frame),)


def _parent(frame: Frame) -> str | None:
    return as_str(frame.get("parent_tool_use_id")) or None


def _on_stream_event(frame: Frame, state: State) -> Iterator[Mapped]:
    event = as_dict(frame.get("event"))
    if _parent(frame):  # A subagent's text is taken from its whole messages.
        return
    if event.get("type") == "message_start":
        state.has_streamed = False
        if state.is_ours:
            yield NextMessage()
    elif state.is_ours and (thought := as_str(as_dict(event.get("delta")).get("thinking"))):
        state.has_streamed = True
        yield ThoughtDelta(thought)


def _on_assistant(frame: Frame, state: State) -> Iterator[Mapped]:
    # An API error's text is no speech; the result repeats it.
    if (
        not state.is_ours
        or frame.get("is_api_error_message")
        or frame.get("error")
        or (state.turn and state.turn.error)
    ):
        return
    message, parent = as_dict(frame.get("message")), _parent(frame)
    # Each block comes whole after its deltas, or alone where the CLI did not stream it.
    was_streamed = parent is None and state.has_streamed
    state.has_streamed = state.has_streamed and parent is not None
    for block in as_dicts(message.get("content")):
        if block.get("type") == "tool_use":
            yield from _on_tool_use(block, parent, state)
        elif not was_streamed and (text := as_str(block.get("text"))):
            yield TextDelta(text, parent_id=parent)
        elif not was_streamed and (thought := as_str(block.get("thinking"))):
            yield ThoughtDelta(thought, parent_id=parent)


def _on_tool_use(block: Frame, parent: str | None, state: State) -> Iterator[Mapped]:
    id, name, input = as_str(block.get("id")), as_str(block.get("name")), as_dict(block.get("input"))
    state.work.note_call(id, name, input)
    if parent:
        state.subagent_calls[id] = parent
    yield ToolCall(id, name, TOOL_KINDS.get(name, "other"), input, parent_id=parent)
    if name == "TodoWrite":
        steps = [plan_step(todo.get("content"), todo.get("status")) for todo in as_dicts(input.get("todos"))]
        yield PlanUpdate(tuple(steps), parent_id=parent)


def _on_user(frame: Frame, state: State) -> Iterator[Mapped]:
    for block in as_dicts(as_dict(frame.get("message")).get("content")):
        if block.get("type") == "tool_result":
            id, parent = as_str(block.get("tool_use_id")), _parent(frame)
            state.subagent_calls.pop(id, None)
            if state.turn and not parent:
                state.turn.owes_follow_up = False  # Notifications travel with a tool result.
            yield ToolResult(id, text_of(block.get("content")), bool(block.get("is_error")), parent_id=parent)


def _on_system(frame: Frame, state: State) -> Iterator[Mapped]:
    subtype = as_str(frame.get("subtype"))
    if subtype == "init":
        yield from _on_init(frame, state)
    elif subtype == "session_state_changed":
        yield from _ending.on_state(frame, state)
    elif subtype in _TASK_FRAMES:
        was_waiting = state.work.blocks
        yield from state.work.update(subtype, frame)
        if state.turn and was_waiting and not state.work.blocks:
            state.turn.owes_follow_up = True
            yield from _ending.await_follow_up(state)
    elif subtype == "api_retry":
        status = as_int(frame.get("error_status"))
        attempt = f"attempt {frame.get('attempt')} of {frame.get('max_retries')}"
        yield Notice("retry", f"{frame.get('error')} (HTTP {status or 'no answer'}), {attempt}", status=status)
    elif subtype == "status" and frame.get("compact_result") == "failed":
        reason = f"The conversation could not be compacted: {as_str(frame.get('compact_error'))}"
        if state.turn and state.turn.is_compaction:  # Its result will claim success.
            state.turn.error = TurnError("model", reason)
        yield Notice("warning", reason)
    elif subtype == "compact_boundary":
        yield Notice("compaction", "The conversation was compacted.")
    elif subtype not in _QUIET_SYSTEM_FRAMES:
        yield Unrecognized(frame)


def _on_init(frame: Frame, state: State) -> Iterator[Mapped]:
    """Opens each of the CLI's turns."""
    state.is_busy, state.has_streamed = True, False
    if state.turn and state.is_ours:
        state.turn.owes_follow_up = False
        yield NextMessage()
    servers = as_dicts(frame.get("mcp_servers"))
    state.mcp_servers = [as_str(server.get("name")) for server in servers]
    if (id := as_str(frame.get("session_id"))) != state.session_id:
        yield SessionStarted(id, resumed=state.session_id is None and state.options.resume is not None)
        state.session_id = id
        for server in servers:
            if server.get("status") in ("failed", "needs-auth"):
                yield Notice("warning", f"The MCP server {server.get('name')} is not available: {server['status']}.")


def _on_lifecycle(frame: Frame, state: State) -> Iterator[Mapped]:
    state.sends_lifecycle = True
    prompt, stage = as_str(frame.get("command_uuid")), frame.get("state")
    if state.turn and prompt in state.turn.unanswered:
        if stage == "started":
            state.is_ours = True
        elif stage in ("cancelled", "completed"):
            state.turn.unanswered.remove(prompt)
            state.turn.was_aborted |= stage == "cancelled"
            yield from _ending.end_if_done(state)


def _on_reply(frame: Frame, state: State) -> Iterator[Mapped]:
    response = as_dict(frame.get("response"))
    error = CallFailed(as_str(response.get("error"))) if response.get("subtype") == "error" else None
    yield Reply(as_str(response.get("request_id")), response.get("response"), error)


def _on_cancel(frame: Frame, state: State) -> Iterator[Mapped]:
    state.request_inputs.pop(id := as_str(frame.get("request_id")), None)
    yield Withdraw(id)


def _nothing(frame: Frame, state: State) -> Iterable[Mapped]:
    return ()


_HANDLERS: dict[str, Callable[[Frame, State], Iterable[Mapped]]] = {
    "stream_event": _on_stream_event,
    "assistant": _on_assistant,
    "user": _on_user,
    "system": _on_system,
    "result": _ending.on_result,
    "command_lifecycle": _on_lifecycle,
    "control_request": on_request,
    "control_response": _on_reply,
    "control_cancel_request": _on_cancel,
    OVERDUE: _ending.on_overdue,
    _ending.NO_FOLLOW_UP: lambda frame, state: _ending.end_if_done(state),
    **dict.fromkeys(("keep_alive", "tool_progress", "rate_limit_event", "conversation_reset"), _nothing),
}
