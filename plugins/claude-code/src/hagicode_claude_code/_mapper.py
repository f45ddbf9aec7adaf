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
from hagicode_claude_code._replies import ABANDONED, Replies
from hagicode_claude_code._requests import on_held_call, on_request
from hagicode_claude_code._state import State
from hagicode_claude_code._tools import kind_of, shape_of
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
    "model_refusal_no_fallback",  # The result says it too.
)


@hookimpl
def map_event(frame: Frame, state: State) -> Iterable[Mapped]:
    kind = frame.get("type")
    if kind == "stream_event":
        try:
            text = frame["event"]["delta"]["text"]
        except (KeyError, TypeError):
            return _on_stream_event(frame, state)
        if type(text) is str and state.is_ours and not state.is_aside and frame.get("parent_tool_use_id") is None:
            state.replies.has_streamed = True
            return (TextDelta(text),)
    handler = _HANDLERS.get(as_str(kind))
    return handler(frame, state) if handler else (Unrecognized(frame),)


def _parent(frame: Frame) -> str | None:
    return as_str(frame.get("parent_tool_use_id")) or None


def _on_stream_event(frame: Frame, state: State) -> Iterator[Mapped]:
    if _parent(frame) or not state.is_answering:  # A subagent's text is taken from its whole messages.
        return
    event, replies = as_dict(frame.get("event")), state.replies
    kind, delta = event.get("type"), as_dict(event.get("delta"))
    if kind == "message_start":
        yield from replies.begin(as_str(as_dict(event.get("message")).get("id")))
    elif kind == "content_block_start":
        yield from replies.begin_block()
    elif kind == "message_delta":
        replies.stop = as_str(delta.get("stop_reason"))
    elif frame.get("abandoned_blocks") and replies.stop != "refusal":
        replies.stop = ABANDONED
    elif thought := as_str(delta.get("thinking")):
        replies.has_streamed = True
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
    is_unheard = parent is not None
    if parent is None and state.is_answering:
        replies = state.replies
        # After a broken stream the CLI may ask again without streaming. An aborted block has an id of its own.
        if (id := as_str(message.get("id"))) != replies.id and not frame.get("aborted"):
            yield from replies.begin(id)
        replies.stop = as_str(message.get("stop_reason")) or replies.stop
        # Each block comes whole after its deltas, or alone where the CLI did not stream it.
        is_unheard, replies.has_streamed = not replies.has_streamed, False
    for block in as_dicts(message.get("content")):
        if block.get("type") == "tool_use":
            yield from _on_tool_use(block, parent, state.folder_of(as_str(frame.get("agent_id"))), state)
        elif is_unheard and (text := as_str(block.get("text"))):
            yield TextDelta(text, parent_id=parent)
        elif is_unheard and (thought := as_str(block.get("thinking"))):
            yield ThoughtDelta(thought, parent_id=parent)


def _on_tool_use(block: Frame, parent: str | None, cwd: str, state: State) -> Iterator[Mapped]:
    id, name, input = as_str(block.get("id")), as_str(block.get("name")), as_dict(block.get("input"))
    state.work.note_call(id, name, input)
    if name == "Agent" and (called := as_str(input.get("name"))):
        state.agent_names.add(called)
    if parent:
        state.subagent_calls[id] = parent
    yield ToolCall(id, name, kind_of(name), input, parent_id=parent, **shape_of(name, input, state, cwd))
    if name == "TodoWrite":
        steps = [plan_step(todo.get("content"), todo.get("status")) for todo in as_dicts(input.get("todos"))]
        yield PlanUpdate(tuple(steps), parent_id=parent)


def _on_user(frame: Frame, state: State) -> Iterator[Mapped]:
    content = as_dict(frame.get("message")).get("content")
    if state.turn and state.is_answering and not _parent(frame):
        state.turn.was_filtered |= bool(frame.get("refusal_retry"))
        if frame.get("hook_feedback"):
            yield Notice("warning", text_of(content).strip())
    for block in as_dicts(content):
        if block.get("type") == "tool_result":
            id, parent = as_str(block.get("tool_use_id")), _parent(frame)
            state.subagent_calls.pop(id, None)
            if not parent:
                _after_tool_result(state)
            yield ToolResult(id, text_of(block.get("content")), bool(block.get("is_error")), parent_id=parent)


def _after_tool_result(state: State) -> None:
    """News of finished work travels with it. A turn that gets here has also moved on from a filtered reply."""
    if state.work.take_all_news():
        state.is_aside = False
    if state.turn and state.is_answering:
        state.turn.owes_follow_up = state.turn.was_filtered = False


def _on_system(frame: Frame, state: State) -> Iterator[Mapped]:
    subtype = as_str(frame.get("subtype"))
    if subtype == "init":
        yield from _on_init(frame, state)
    elif subtype == "session_state_changed":
        yield from _ending.on_state(frame, state)
    elif subtype in _TASK_FRAMES:
        if subtype == "task_started" and frame.get("task_type") == "local_agent":
            state.agent_names.add(as_str(frame.get("task_id")))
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
    elif subtype in ("informational", "notification", "model_refusal_fallback"):
        # Of a blocked prompt, the text repeats the whole prompt.
        reason = as_str(as_dict(frame.get("prompt_submit_outcome")).get("reason")).strip()
        if state.turn and reason:
            state.turn.hook_reason = reason
        if said := reason or as_str(frame.get("content") or frame.get("text")):
            yield Notice("warning", said)
    elif subtype not in _QUIET_SYSTEM_FRAMES:
        yield Unrecognized(frame)


def _on_init(frame: Frame, state: State) -> Iterator[Mapped]:
    """Opens each of the CLI's turns."""
    turn = state.turn
    is_for_a_prompt = turn is not None and state.is_ours and bool(turn.unanswered)
    state.is_aside = not (is_for_a_prompt or state.work.take_news())
    state.is_busy, state.replies = True, Replies()
    if turn and state.is_answering:
        turn.owes_follow_up = turn.was_filtered = False
        yield from state.replies.begin("")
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
            state.is_ours, state.is_aside = True, False
        elif stage in ("cancelled", "completed"):
            state.turn.unanswered.remove(prompt)
            state.turn.was_aborted |= stage == "cancelled"
            yield from _ending.end_if_done(state)


def _on_reply(frame: Frame, state: State) -> Iterator[Mapped]:
    response = as_dict(frame.get("response"))
    error = CallFailed(as_str(response.get("error"))) if response.get("subtype") == "error" else None
    id, result = as_str(response.get("request_id")), response.get("response")
    if state.meter is not None and (held := state.held_calls.pop(id, None)):
        if state.is_ours:
            yield from state.meter.advance(as_dict(as_dict(result).get("session")).get("model_usage"))
        yield on_held_call(*held, state)
    else:
        yield Reply(id, result, error)


def _on_reset(frame: Frame, state: State) -> Iterable[Mapped]:
    if state.meter is not None:
        state.meter.totals.clear()
    return ()


def _on_cancel(frame: Frame, state: State) -> Iterator[Mapped]:
    state.request_inputs.pop(id := as_str(frame.get("request_id")), None)
    state.held_calls = {key: held for key, held in state.held_calls.items() if held[0] != id}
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
    "conversation_reset": _on_reset,
    **dict.fromkeys(("keep_alive", "tool_progress", "rate_limit_event"), _nothing),
}
