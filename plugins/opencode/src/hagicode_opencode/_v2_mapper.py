"""The events of OpenCode 2.x, and the answers to its requests."""

import os
from urllib.parse import urlencode

from hagicode import Allow, Deny, Notice, PermissionRequest, Question, QuestionRequest, TurnError, Unrecognized
from hagicode.plugin import (
    Answer,
    End,
    Frame,
    Mapped,
    NextMessage,
    Request,
    Send,
    as_dict,
    as_dicts,
    as_int,
    as_list,
    as_str,
    choices_of,
    kind_of_status,
    parse_frame,
    text_of,
)
from hagicode_opencode import _mapping
from hagicode_opencode._state import Asked, Call, State, Turn, request, session_of

_USELESS = tuple(
    f"session.{name}"
    for name in """agent. compaction. inbox. instructions. message. metadata. model. permissions reasoning.started
    renamed skill. status step.streamed synthetic text.started tool.input. usage. viewed""".split()  # noqa: SIM905
)
_ACTIONS_ON_PATHS = ("edit", "read", "external_directory")
_DECLINED = "The user did not answer."


def map_event(frame: Frame, state: State) -> list[Mapped]:
    kind, data = as_str(frame.get("type")), as_dict(frame.get("data"))
    session = session_of(data)
    parent, turn = state.children.get(session), state.turn
    if kind in ("session.text.delta", "session.reasoning.delta", "session.text.ended", "session.reasoning.ended"):
        # Until our prompt is taken up, the agent is reacting to background work of an earlier turn.
        items = _text(kind, data, state, parent)
        return items if turn and turn.started else []
    match kind:
        case "session.tool.input.started" | "session.tool.called" | "session.tool.progress":
            return _tool(kind, data, state, parent)
        case "session.tool.success" | "session.tool.failed":
            output = as_str(as_dict(data.get("error")).get("message")) or text_of(data.get("content"))
            id, metadata = as_str(data.get("id")), as_dict(data.get("metadata"))
            if (shell := as_str(metadata.get("shellID"))) in state.shells:
                state.shells[shell] = True
            return _mapping.finished(state, id, output, kind.endswith("failed"), metadata, parent)
        case "session.step.started":
            return [] if parent else [NextMessage()]
        case "session.step.ended" | "session.step.failed":
            return [_mapping.usage(data)] if turn and turn.started and "tokens" in data else []
        case "session.inbox.enqueued" | "session.inbox.delivered" | "session.inbox.cancelled":
            return _inbox(kind, data, state, turn) if turn and not parent else []
        case "session.execution.started":
            if parent:
                state.busy_children.add(session)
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
            return []
        case "shell.created":
            state.shells[as_str(as_dict(data.get("info")).get("id"))] = False
            return []
        case "shell.exited" | "shell.deleted":
            state.shells.pop(as_str(data.get("id")), None)
            return []
        case "permission.asked":
            return [_permission(data, as_str(as_dict(frame.get("location")).get("directory")), state)]
        case "form.created":
            return [_form(as_dict(data.get("form")), state, parent)]
        case "permission.replied" | "form.replied" | "form.cancelled":
            return _mapping.settled(state, data.get("requestID") or data.get("id"))
        case "session.retry.scheduled":
            error = as_dict(data.get("error"))
            return [Notice("retry", as_str(error.get("message")), status=as_int(error.get("status")), parent_id=parent)]
        case "session.moved":
            directory = as_str(as_dict(data.get("location")).get("directory"))
            return [Notice("warning", f"The agent moved its conversation to {directory}.", parent_id=parent)]
        case "session.compaction.ended":
            return [Notice("compaction", "The conversation was compacted.", parent_id=parent)]
    return [] if kind.startswith(_USELESS) else [Unrecognized(frame)]


def _text(kind: str, data: Frame, state: State, parent: str | None) -> list[Mapped]:
    is_thought = kind.startswith("session.reasoning")
    key = f"{as_str(data.get('assistantMessageID'))} {as_int(data.get('ordinal'))} {is_thought}"
    if kind.endswith("delta"):
        return _mapping.piece(state, key, as_str(data.get("delta")), is_thought, parent)
    items = _mapping.rest(state, key, as_str(data.get("text")), is_thought, parent)
    del state.streamed[key]
    return items


def _tool(kind: str, data: Frame, state: State, parent: str | None) -> list[Mapped]:
    id = as_str(data.get("id"))
    if kind == "session.tool.input.started" and state.turn and state.turn.started:
        state.calls[id] = Call(as_str(data.get("name")))  # No later event has the name.
    elif kind == "session.tool.called" and id in state.calls:
        return _mapping.called(id, state.calls[id], data.get("input"), parent)
    elif id in state.calls and state.calls[id].name == "subagent":
        child = as_str(as_dict(data.get("metadata")).get("sessionID"))
        if child not in ("", state.session):
            state.children[child] = id
    return []


def _inbox(kind: str, data: Frame, state: State, turn: Turn) -> list[Mapped]:
    id = as_str(data.get("inboxID"))
    if kind.endswith("enqueued"):
        if as_dict(data.get("item")).get("type") == "user" and len(turn.inbox) < turn.unseen_prompts:
            turn.inbox.append(id)
    elif id in turn.inbox:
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
        end = End()
    elif not turn.started and not turn.inbox:
        return []
    elif kind.endswith("failed"):
        end = End(_turn_error(as_dict(data.get("error"))))
    elif data.get("reason") == "shutdown":
        end = End(TurnError("crashed", "The OpenCode server shut down during the turn"), retire=True)
    else:
        end = End(cancelled=True)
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


def _permission(data: Frame, directory: str, state: State) -> PermissionRequest:
    action, call_id = as_str(data.get("action")), as_str(as_dict(data.get("source")).get("id"))
    resources = as_list(data.get("resources")) if action in _ACTIONS_ON_PATHS else []
    # The agent can move its conversation to another folder, so a relative path need not be inside `cwd`.
    paths = [os.path.join(directory, as_str(resource)) for resource in resources] if directory else []
    return _mapping.permission(state, data, action, call_id, paths)


def _form(form: Frame, state: State, parent: str | None) -> QuestionRequest:
    id, fields = as_str(form.get("id")), [field for field in as_dicts(form.get("fields")) if not field.get("hidden")]
    state.asked[id] = Asked(as_str(form.get("sessionID")), is_question=True, fields=fields)
    questions = (
        Question(
            as_str(field.get("description") or field.get("title") or field.get("key")),
            as_str(field.get("title")),
            choices_of(field.get("options")),
            field.get("type") == "multiselect",
        )
        for field in fields
    )
    return QuestionRequest(id, tuple(questions), parent_id=parent)


def _form_value(field: Frame, labels: tuple[str, ...]) -> object:
    by_label = {as_str(option.get("label")): as_str(option.get("value")) for option in as_dicts(field.get("options"))}
    values = [by_label.get(label, label) for label in labels]
    if field.get("type") == "multiselect":
        return values
    return values[0] if field.get("type") == "string" else parse_frame(values[0].lower())


def interrupt(session: str) -> Frame:
    return request("POST", "/api/session/{}/interrupt", session)


def reply(event: Request, asked: Asked, answer: Answer) -> Frame:
    """A refusal always has a message: without one the turn would end at once, with no word from the model."""
    if isinstance(event, PermissionRequest):
        message = (answer.message if isinstance(answer, Deny) else "") or Deny().message
        body = {"decision": "once"} if isinstance(answer, Allow) else {"decision": "reject", "message": message}
        return request("POST", "/api/session/{}/permission/{}/reply", asked.session, event.id, body=body)
    decline = request(
        "DELETE", f"/api/session/{{}}/form/{{}}?{urlencode({'message': _DECLINED})}", asked.session, event.id
    )
    if not isinstance(answer, dict):
        return decline
    values = {
        as_str(field.get("key")): _form_value(field, answer[question.text])
        for field, question in zip(asked.fields, event.questions, strict=False)
        if question.text in answer
    }
    return request("POST", "/api/session/{}/form/{}/reply", asked.session, event.id, body={"answer": values})
