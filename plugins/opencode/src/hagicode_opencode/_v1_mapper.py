"""The events of OpenCode 1.x."""

import attrs

from hagicode import Notice, PlanUpdate, TextDiscarded, ToolUpdate, TurnError, Unrecognized
from hagicode.plugin import (
    End,
    Frame,
    Mapped,
    NextMessage,
    RestartMessage,
    Send,
    StopReason,
    as_dict,
    as_dicts,
    as_int,
    as_str,
    kind_of_status,
    plan_step,
)
from hagicode_opencode import _mapping
from hagicode_opencode._ending import by_last_reply
from hagicode_opencode._state import Call, State, Turn, request, session_of
from hagicode_opencode._v1_requests import permission_asked, question_asked

_USELESS = ("session.updated", "session.diff", "session.idle", "session.next.", "message.removed", "message.part.rem")
_STOP_REASONS: dict[str, StopReason] = {
    "MessageOutputLengthError": "token_limit",
    "ContentFilterError": "refusal",
    "ContextOverflowError": "context_limit",
}


def map_event(frame: Frame, state: State) -> list[Mapped]:
    kind, data = as_str(frame.get("type")), as_dict(frame.get("properties"))
    session = session_of(data)
    parent = state.children.get(session)
    if kind == "message.part.delta":
        part = as_str(data.get("partID"))
        return _piece(state, part, as_str(data.get("delta")), parent) if part in state.streamed else []
    turn = state.turn if session == state.session else None
    match kind:
        case "message.part.updated":
            return _part(as_dict(data.get("part")), state, turn, parent)
        case "message.updated":
            return _message(as_dict(data.get("info")), state, turn, parent)
        case "session.status":
            return _status(as_dict(data.get("status")), state, turn, parent)
        case "session.error":
            return _error(as_dict(data.get("error")), state, turn, parent)
        case "session.created":
            if session != state.session:
                state.children.setdefault(session, session)  # The call's next update names the child.
            return []
        case "permission.asked":
            return permission_asked(data, state)
        case "question.asked":
            return [question_asked(data, state, parent)]
        case "permission.replied" | "question.replied" | "question.rejected":
            return _mapping.settled(state, data.get("requestID"))
        case "todo.updated":
            todos = [todo for todo in as_dicts(data.get("todos")) if todo.get("status") != "cancelled"]
            steps = (plan_step(todo.get("content"), todo.get("status")) for todo in todos)
            return [PlanUpdate(tuple(steps), parent_id=parent)]
        case "session.compacted":
            return [Notice("compaction", "The conversation was compacted.", parent_id=parent)]
    return [] if kind.startswith(_USELESS) else [Unrecognized(frame)]


def _message(info: Frame, state: State, turn: Turn | None, parent: str | None) -> list[Mapped]:
    id = as_str(info.get("id"))
    is_new, is_completed = id not in state.messages, bool(as_dict(info.get("time")).get("completed"))
    state.messages.add(id)
    if info.get("role") == "user":
        # An earlier prompt is announced again when its summary of changes is ready.
        if turn and is_new and "summary" not in info:
            turn.unseen_prompts = max(0, turn.unseen_prompts - 1)
            turn.askers.add(id)
        return []
    if is_new and (agent := as_str(info.get("agent"))):
        state.agents[as_str(info.get("sessionID"))] = agent
    state.root = as_str(as_dict(info.get("path")).get("root")) or state.root
    # A busy server announces a message as it is by then, which may be completed. Its parts still follow.
    if is_new and (not is_completed or as_str(info.get("parentID")) in state.messages):
        return _reply_began(id, info, state, turn, parent)
    if not is_completed:
        return []
    was_speaking = id in state.speaking
    state.speaking.discard(id)
    if turn and turn.reply == id:
        _reply_ended(info, turn)
    elif parent and was_speaking and info.get("finish") == "length":  # The task's result does not say so.
        return [Notice("warning", "The subagent's reply was cut off at the token limit.", parent_id=parent)]
    return []


def _reply_began(id: str, info: Frame, state: State, turn: Turn | None, parent: str | None) -> list[Mapped]:
    state.drafts.pop(parent or "", None)
    if info.get("summary") is not True:  # What compaction writes is not speech.
        state.speaking.add(id)
    if turn is None:
        return []
    turn.reply, turn.answered, turn.is_aside = id, True, turn.is_settled
    if turn.is_aside:  # After compacting, OpenCode asks the model to go on even if it had finished.
        return [NextMessage()]
    continues = turn.finish == "unknown"  # The stream just stopped, so OpenCode calls the model again.
    turn.steps, turn.finish, turn.has_called = turn.steps + 1, "", False
    turn.error = turn.stop_reason = None  # A further message: OpenCode got over the error, as by compacting.
    return [NextMessage(continues=continues)]


def _reply_ended(info: Frame, turn: Turn) -> None:
    turn.reply = None
    if turn.is_aside:
        return
    if turn.error is None:
        turn.error, turn.stop_reason = _turn_error(as_dict(info.get("error")))
    if info.get("summary") is not True:
        turn.finish = as_str(info.get("finish"))
        is_last = turn.finish in ("stop", "length") and not turn.has_called
        turn.is_settled = is_last and as_str(info.get("parentID")) in turn.askers


def _part(part: Frame, state: State, turn: Turn | None, parent: str | None) -> list[Mapped]:
    kind, id, message = part.get("type"), as_str(part.get("id")), as_str(part.get("messageID"))
    if kind == "step-finish":
        return [_mapping.usage(part)]
    if turn and message in turn.askers:
        if kind == "compaction":
            turn.steps += not turn.answered  # To decide on it before the first reply takes a step.
        elif part.get("synthetic") is not True:
            turn.askers, turn.is_settled = {message}, False
    if message not in state.speaking:
        return []  # The echo of a prompt, or the pruning of an old tool output.
    if kind == "tool":
        return _tool(part, state, turn, parent)
    if kind not in ("text", "reasoning") or (turn and turn.is_aside):
        return []
    if kind == "reasoning":
        state.thoughts.add(id)  # Its deltas look like those of speech.
    return _piece(state, id, as_str(part.get("text"))[state.streamed.get(id, 0) :], parent)


def _piece(state: State, part: str, text: str, parent: str | None) -> list[Mapped]:
    is_thought = part in state.thoughts
    if parent and not is_thought:
        state.drafts.setdefault(parent, []).append(text)
    return _mapping.piece(state, part, text, is_thought, parent)


def _tool(part: Frame, state: State, turn: Turn | None, parent: str | None) -> list[Mapped]:
    id, progress = as_str(part.get("callID")), as_dict(part.get("state"))
    status, metadata = progress.get("status"), as_dict(progress.get("metadata"))
    if status in ("pending", "running"):
        state.calls.setdefault(id, Call(as_str(part.get("tool")), as_str(part.get("sessionID"))))
    if status == "pending" or (call := state.calls.get(id)) is None:
        return []
    if items := _mapping.called(state, id, call, progress.get("input"), parent):
        state.drafts.pop(parent or "", None)
    if turn and status == "running":
        turn.has_called = True
    while call.held:
        items += permission_asked(call.held.pop(0), state)
    if status != "running":
        output = as_str(progress.get("output") or progress.get("error"))
        return items + _mapping.finished(state, id, output, status != "completed", metadata, parent)
    if call.name == "task" and (child := as_str(metadata.get("sessionId"))) not in ("", state.session):
        state.children[child] = id
    if news := as_str(metadata.get("output"))[call.output_seen :]:
        call.output_seen += len(news)
        items.append(ToolUpdate(id, news, parent_id=parent))
    return items


def _status(status: Frame, state: State, turn: Turn | None, parent: str | None) -> list[Mapped]:
    kind = status.get("type")
    if kind == "retry":
        notice = Notice("retry", as_str(status.get("message")), parent_id=parent)
        if turn:  # The model starts the same message again, and does not see what it had said.
            return [RestartMessage(), notice]
        void = "".join(state.drafts.pop(parent or "", ()))
        return [TextDiscarded(void, parent_id=parent), notice] if void else [notice]
    if turn is None:
        return []
    if kind == "busy" and not turn.started and not turn.unseen_prompts:
        turn.started = True
        # An abort that arrives before the work begins does nothing.
        return [Send(abort(state))] if turn.stopping else []
    if kind == "idle" and turn.unseen_prompts:
        turn.steps = 0  # A steering message that comes this late starts a run of its own.
    # After an abort or an error, idle comes twice: only the one after the last message is the end.
    if kind != "idle" or not turn.started or turn.reply or (turn.unseen_prompts and not turn.error):
        return []
    state.turn, state.streamed, state.thoughts, state.speaking = None, {}, set(), set()
    state.drafts.clear()
    if not turn.answered:  # The server may still be winding down, and would swallow the next prompt.
        silence = None if turn.stopping else TurnError("protocol", "OpenCode went idle without a reply")
        return [End(turn.error or silence, cancelled=turn.stopping, retire=True, stop_reason=turn.stop_reason)]
    if turn.error or turn.stopping:
        return [End(turn.error, cancelled=turn.stopping, retire=turn.retire, stop_reason=turn.stop_reason)]
    return [attrs.evolve(by_last_reply(turn, state.step_limit), retire=turn.retire)]


def _error(error: Frame, state: State, turn: Turn | None, parent: str | None) -> list[Mapped]:
    problem, reason = _turn_error(error)
    if turn is None:
        return [Notice("warning", problem.message, parent_id=parent)] if problem else []
    if problem is None:
        # Perhaps by another client of the server. Before our reply began, it is an echo of the previous stop.
        turn.stopping = turn.stopping or turn.answered
        return []
    # An error outside a message is repeated after the idle, where the next turn would take it for its own.
    turn.retire = turn.reply is None
    if turn.is_aside and turn.is_settled:
        return [Notice("warning", f"After the answer: {problem.message}")]
    turn.error, turn.stop_reason = problem, reason
    return [] if turn.started else [End(problem, retire=True)]


def _turn_error(error: Frame) -> tuple[TurnError | None, StopReason | None]:
    name, details = as_str(error.get("name")), as_dict(error.get("data"))
    if not error or name == "MessageAbortedError":
        return None, None
    message = as_str(details.get("message")).partition("\n    at ")[0] or name or "OpenCode reported an error"
    kind = "auth" if name == "ProviderAuthError" else kind_of_status(as_int(details.get("statusCode")))
    return TurnError(kind, message), _STOP_REASONS.get(name)


def abort(state: State) -> Frame:
    return request("POST", "/session/{}/abort", state.session)
