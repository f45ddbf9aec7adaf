"""The events of OpenCode 2.x."""

from hagicode import Notice, TurnError, Unrecognized
from hagicode.plugin import (
    End,
    Frame,
    Mapped,
    NextMessage,
    Send,
    StopReason,
    as_dict,
    as_int,
    as_str,
    kind_of_status,
    text_of,
)
from hagicode_opencode import _mapping
from hagicode_opencode._ending import by_last_reply
from hagicode_opencode._state import Call, State, Turn, request, session_of
from hagicode_opencode._v2_requests import form_asked, permission_asked

_USELESS = tuple(
    f"session.{name}"
    for name in """agent. compaction. inbox. instructions. message. metadata. model. permissions reasoning.started
    renamed skill. status step.streamed synthetic text.started tool.input. usage. viewed""".split()  # noqa: SIM905
)
_STOP_REASONS: dict[str, StopReason] = {
    "output-limit": "token_limit",
    "provider.content-filter": "refusal",
    "compaction.failed": "context_limit",
}


def map_event(frame: Frame, state: State) -> list[Mapped]:
    kind, data = as_str(frame.get("type")), as_dict(frame.get("data"))
    session = session_of(data)
    parent, turn = state.children.get(session), state.turn
    if kind in ("session.text.delta", "session.reasoning.delta", "session.text.ended", "session.reasoning.ended"):
        # Until our prompt is taken up, the agent is reacting to background work of an earlier turn.
        items = _text(kind, data, state, parent)
        return items if turn and turn.started else []
    directory = as_str(as_dict(frame.get("location")).get("directory"))
    match kind:
        case "session.tool.input.started" | "session.tool.called" | "session.tool.progress":
            return _tool(kind, data, state, parent, directory)
        case "session.tool.success" | "session.tool.failed":
            output = as_str(as_dict(data.get("error")).get("message")) or text_of(data.get("content"))
            id, metadata = as_str(data.get("id")), as_dict(data.get("metadata"))
            if (shell := as_str(metadata.get("shellID"))) in state.shells:
                state.shells[shell] = True
            return _mapping.finished(state, id, output, kind.endswith("failed"), metadata, parent)
        case "session.step.started":
            state.agents[session] = as_str(data.get("agent"))
            return [_step_started(turn)] if turn and turn.started and not parent else []
        case "session.step.ended" | "session.step.failed":
            return _step_ended(kind, data, turn, parent) if turn and turn.started else []
        case "session.inbox.enqueued" | "session.inbox.delivered" | "session.inbox.cancelled":
            return _inbox(kind, data, state, turn) if turn and not parent else []
        case "session.execution.started":
            if parent:
                state.busy_children.add(session)
                if turn and turn.started:
                    turn.jobs.add(session)
            else:
                state.working = True
            # An interrupt does nothing before the work begins, and the end of background work wakes the agent.
            return [Send(interrupt(session))] if state.halted else []
        case "session.execution.succeeded" | "session.execution.failed" | "session.execution.interrupted":
            state.busy_children.discard(session)
            state.working = state.working and parent is not None
            return _ended(kind, data, state, turn) if turn and not parent else []
        case "session.created":
            if session != state.session:
                state.children.setdefault(session, session)  # The call's next update names the child.
                if turn and turn.is_command and not turn.started and not turn.inbox:
                    # The command is a subagent's, and the agent is woken with its report.
                    turn.started, turn.unseen_prompts = True, turn.unseen_prompts - 1
            return []
        case "shell.created":
            shell = as_str(as_dict(data.get("info")).get("id"))
            state.shells[shell] = False
            if turn and turn.started:
                turn.jobs.add(shell)
            return []
        case "shell.exited" | "shell.deleted":
            state.shells.pop(as_str(data.get("id")), None)
            return []
        case "permission.asked":
            return [permission_asked(data, directory, state)]
        case "form.created":
            return [form_asked(as_dict(data.get("form")), state, parent)]
        case "permission.replied" | "form.replied" | "form.cancelled":
            return _mapping.settled(state, data.get("requestID") or data.get("id"))
        case "session.retry.scheduled":
            error = as_dict(data.get("error"))
            if turn and turn.started and not parent:
                turn.goes_on = True  # What was said stays in the conversation, and the model goes on from it.
            return [Notice("retry", as_str(error.get("message")), status=as_int(error.get("status")), parent_id=parent)]
        case "session.moved":
            directory = as_str(as_dict(data.get("location")).get("directory"))
            return [Notice("warning", f"The agent moved its conversation to {directory}.", parent_id=parent)]
        case "session.compaction.ended":
            spent = [_mapping.usage(data)] if "tokens" in data else []
            return [*spent, Notice("compaction", "The conversation was compacted.", parent_id=parent)]
        case "session.compaction.failed" if turn and turn.started and not parent:
            turn.could_not_compact = True
    return [] if kind.startswith(_USELESS) else [Unrecognized(frame)]


def _text(kind: str, data: Frame, state: State, parent: str | None) -> list[Mapped]:
    is_thought = kind.startswith("session.reasoning")
    key = f"{as_str(data.get('assistantMessageID'))} {as_int(data.get('ordinal'))} {is_thought}"
    if kind.endswith("delta"):
        return _mapping.piece(state, key, as_str(data.get("delta")), is_thought, parent)
    items = _mapping.rest(state, key, as_str(data.get("text")), is_thought, parent)
    del state.streamed[key]
    return items


def _step_started(turn: Turn) -> NextMessage:
    continues = turn.goes_on
    turn.steps += not continues
    turn.finish, turn.goes_on, turn.has_called, turn.is_settled = "", False, False, False
    return NextMessage(continues=continues)


def _step_ended(kind: str, data: Frame, turn: Turn, parent: str | None) -> list[Mapped]:
    if not parent:
        turn.finish = as_str(data.get("finish"))
        turn.goes_on = turn.finish == "length" and not turn.has_called
        turn.is_settled = turn.finish == "stop" and not turn.has_called
        # Only when the endpoint refused the context as too long does a step fail after compaction did.
        if kind.endswith("failed") and turn.could_not_compact:
            turn.stop_reason = "context_limit"
        turn.could_not_compact = False
    return [_mapping.usage(data)] if "tokens" in data else []


def _tool(kind: str, data: Frame, state: State, parent: str | None, directory: str) -> list[Mapped]:
    id = as_str(data.get("id"))
    if kind == "session.tool.input.started" and state.turn and state.turn.started:
        state.calls[id] = Call(as_str(data.get("name")), session_of(data))  # No later event has the name.
        state.turn.has_called = state.turn.has_called or not parent
    elif kind == "session.tool.called" and id in state.calls:
        return _mapping.called(state, id, state.calls[id], data.get("input"), parent, directory)
    elif id in state.calls and state.calls[id].name == "subagent":
        child = as_str(as_dict(data.get("metadata")).get("sessionID"))
        if child not in ("", state.session):
            state.children[child] = id
    return []


def _inbox(kind: str, data: Frame, state: State, turn: Turn) -> list[Mapped]:
    id = as_str(data.get("inboxID"))
    if kind.endswith("enqueued"):
        item = as_dict(data.get("item"))
        source = as_dict(as_dict(item.get("payload")).get("metadata"))
        if item.get("type") == "user" and len(turn.inbox) < turn.unseen_prompts:
            turn.inbox.append(id)
        elif (job := as_str(source.get("shellID") or source.get("childID"))) and job not in turn.jobs:
            turn.late_news.add(id)
        return []
    if id in turn.late_news and kind.endswith("delivered") and turn.is_settled and not turn.unseen_prompts:
        return _close(by_last_reply(turn, state.step_limit), state, turn)  # The reply to that is part of no turn.
    if kind.endswith("delivered"):
        turn.steps, turn.is_settled = 0, False
    if id in turn.inbox:
        turn.inbox.remove(id)
        turn.unseen_prompts -= 1
        turn.started = turn.started or kind.endswith("delivered")
        if not turn.started:  # Another client of the server took the prompt back.
            state.turn = None
            return [End(cancelled=True)]
    return []


def _ended(kind: str, data: Frame, state: State, turn: Turn) -> list[Mapped]:
    if kind.endswith("succeeded"):
        if turn.unseen_prompts:
            return []
        end = by_last_reply(turn, state.step_limit)
    elif not turn.started and not turn.inbox:
        return []
    elif kind.endswith("failed"):
        error = as_dict(data.get("error"))
        end = End(_turn_error(error), stop_reason=_STOP_REASONS.get(as_str(error.get("type")), turn.stop_reason))
    elif data.get("reason") == "shutdown":
        end = End(TurnError("crashed", "The OpenCode server shut down during the turn"), retire=True)
    else:
        end = End(cancelled=True)
    return _close(end, state, turn)


def _close(end: End, state: State, turn: Turn) -> list[Mapped]:
    state.turn = None
    # A prompt that stayed in the inbox would be carried out with the next one.
    items: list[Mapped] = [Send(request("DELETE", "/api/session/{}/inbox/{}", state.session, id)) for id in turn.inbox]
    if not turn.stopping and (state.background_shells() or state.background_children()):
        items.append(Notice("warning", "Background work is still running. It ends when the session is closed."))
    return [*items, end]


def _turn_error(error: Frame) -> TurnError:
    name, message = as_str(error.get("type")), as_str(error.get("message")) or "OpenCode reported an error"
    if name == "provider.auth":
        return TurnError("auth", message)
    is_limit = name in ("provider.rate-limit", "provider.quota")
    return TurnError("rate_limit" if is_limit else kind_of_status(as_int(error.get("status"))), message)


def interrupt(session: str) -> Frame:
    return request("POST", "/api/session/{}/interrupt", session)
