"""The events of OpenCode 1.x, and the answers to its requests."""

from hagicode import (
    Allow,
    Deny,
    Notice,
    PermissionRequest,
    PlanUpdate,
    Question,
    QuestionRequest,
    ToolUpdate,
    TurnError,
    Unrecognized,
)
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
    plan_step,
)
from hagicode_opencode import _mapping
from hagicode_opencode._state import Asked, Call, State, Turn, request, session_of

_USELESS = ("session.updated", "session.diff", "session.idle", "session.next.", "message.removed", "message.part.rem")


def map_event(frame: Frame, state: State) -> list[Mapped]:
    kind, data = as_str(frame.get("type")), as_dict(frame.get("properties"))
    session = session_of(data)
    parent = state.children.get(session)
    if kind == "message.part.delta":
        part = as_str(data.get("partID"))
        if part not in state.streamed:
            return []
        return _mapping.piece(state, part, as_str(data.get("delta")), part in state.thoughts, parent)
    turn = state.turn if session == state.session else None
    match kind:
        case "message.part.updated":
            return _part(as_dict(data.get("part")), state, parent)
        case "message.updated":
            return _message(as_dict(data.get("info")), state, turn)
        case "session.status":
            return _status(as_dict(data.get("status")), state, turn, parent)
        case "session.error":
            return _error(as_dict(data.get("error")), state, turn, parent)
        case "session.created":
            if session != state.session:
                state.children.setdefault(session, session)  # The call's next update names the child.
            return []
        case "permission.asked":
            return _permission(data, state)
        case "question.asked":
            return [_question(data, state, parent)]
        case "permission.replied" | "question.replied" | "question.rejected":
            return _mapping.settled(state, data.get("requestID"))
        case "todo.updated":
            todos = [todo for todo in as_dicts(data.get("todos")) if todo.get("status") != "cancelled"]
            steps = (plan_step(todo.get("content"), todo.get("status")) for todo in todos)
            return [PlanUpdate(tuple(steps), parent_id=parent)]
        case "session.compacted":
            return [Notice("compaction", "The conversation was compacted.", parent_id=parent)]
    return [] if kind.startswith(_USELESS) else [Unrecognized(frame)]


def _message(info: Frame, state: State, turn: Turn | None) -> list[Mapped]:
    id = as_str(info.get("id"))
    if info.get("role") == "user":
        # An earlier prompt is announced again when its summary of changes is ready.
        if turn and id not in state.prompts and "summary" not in info:
            turn.unseen_prompts = max(0, turn.unseen_prompts - 1)
        state.prompts.add(id)
        return []
    if as_dict(info.get("time")).get("completed"):
        state.speaking.discard(id)
        if turn and turn.reply == id:
            turn.reply = None
            turn.error = turn.error or _turn_error(as_dict(info.get("error")))
        return []
    if info.get("summary") is not True:  # What compaction writes is not speech.
        state.speaking.add(id)
    if turn is None or turn.reply == id:
        return []
    turn.reply, turn.answered = id, True
    turn.error = None  # A further message: OpenCode got over the error, as by compacting.
    return [NextMessage()]


def _part(part: Frame, state: State, parent: str | None) -> list[Mapped]:
    kind, id = part.get("type"), as_str(part.get("id"))
    if kind == "step-finish":
        return [_mapping.usage(part)]
    if as_str(part.get("messageID")) not in state.speaking:
        return []  # The echo of a prompt, or the pruning of an old tool output.
    if kind == "tool":
        return _tool(part, state, parent)
    if kind not in ("text", "reasoning"):
        return []
    if kind == "reasoning":
        state.thoughts.add(id)  # Its deltas look like those of speech.
    return _mapping.rest(state, id, as_str(part.get("text")), kind == "reasoning", parent)


def _tool(part: Frame, state: State, parent: str | None) -> list[Mapped]:
    id, progress = as_str(part.get("callID")), as_dict(part.get("state"))
    status, metadata = progress.get("status"), as_dict(progress.get("metadata"))
    if status in ("pending", "running"):
        state.calls.setdefault(id, Call(as_str(part.get("tool"))))
    if status == "pending" or (call := state.calls.get(id)) is None:
        return []
    items = _mapping.called(id, call, progress.get("input"), parent)
    while call.held:
        items += _permission(call.held.pop(0), state)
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
        return [Notice("retry", as_str(status.get("message")), parent_id=parent)]
    if turn is None:
        return []
    if kind == "busy" and not turn.started and not turn.unseen_prompts:
        turn.started = True
        # An abort that arrives before the work begins does nothing.
        return [Send(abort(state))] if turn.stopping else []
    # After an abort or an error, idle comes twice: only the one after the last message is the end.
    if kind != "idle" or not turn.started or turn.reply or (turn.unseen_prompts and not turn.error):
        return []
    state.turn, state.streamed, state.thoughts, state.speaking = None, {}, set(), set()
    if not turn.answered:  # The server may still be winding down, and would swallow the next prompt.
        silence = None if turn.stopping else TurnError("protocol", "OpenCode went idle without a reply")
        return [End(turn.error or silence, cancelled=turn.stopping, retire=True)]
    return [End(turn.error, cancelled=turn.stopping, retire=turn.retire)]


def _error(error: Frame, state: State, turn: Turn | None, parent: str | None) -> list[Mapped]:
    problem = _turn_error(error)
    if turn is None:
        return [Notice("warning", problem.message, parent_id=parent)] if problem else []
    if problem is None:
        # Perhaps by another client of the server. Before our reply began, it is an echo of the previous stop.
        turn.stopping = turn.stopping or turn.answered
        return []
    turn.error = problem
    # An error outside a message is repeated after the idle, where the next turn would take it for its own.
    turn.retire = turn.reply is None
    return [] if turn.started else [End(problem, retire=True)]


def _turn_error(error: Frame) -> TurnError | None:
    name, details = as_str(error.get("name")), as_dict(error.get("data"))
    if not error or name == "MessageAbortedError":
        return None
    message = as_str(details.get("message")).partition("\n    at ")[0] or name or "OpenCode reported an error"
    kind = "auth" if name == "ProviderAuthError" else kind_of_status(as_int(details.get("statusCode")))
    return TurnError(kind, message)


def _permission(data: Frame, state: State) -> list[Mapped]:
    call_id, action = as_str(as_dict(data.get("tool")).get("callID")), as_str(data.get("permission"))
    if (call := state.calls.get(call_id)) and call.input is None:
        call.held.append(data)
        return []
    metadata = as_dict(data.get("metadata"))
    # The patterns of an edit are relative to the repository's root, and leave out where a file is moved to.
    paths = [file.get(key) for file in as_dicts(metadata.get("files")) for key in ("filePath", "movePath")]
    paths = paths or as_list(metadata.get("directories")) or [metadata.get("filepath")]
    return [_mapping.permission(state, data, action, call_id, filter(None, map(as_str, paths)))]


def _question(data: Frame, state: State, parent: str | None) -> QuestionRequest:
    id = as_str(data.get("id"))
    state.asked[id] = Asked(session_of(data), is_question=True)
    questions = (
        Question(
            as_str(item.get("question")),
            as_str(item.get("header")),
            choices_of(item.get("options")),
            item.get("multiple") is True,
        )
        for item in as_dicts(data.get("questions"))
    )
    return QuestionRequest(id, tuple(questions), parent_id=parent)


def abort(state: State) -> Frame:
    return request("POST", "/session/{}/abort", state.session)


def refusal(id: str, asked: Asked, message: str = Deny().message) -> Frame:
    if asked.is_question:
        return request("POST", "/question/{}/reject", id)
    # Without a message the turn would end at once, with no word from the model.
    return request("POST", "/permission/{}/reply", id, body={"reply": "reject", "message": message or Deny().message})


def reply(event: Request, asked: Asked, answer: Answer) -> Frame:
    if isinstance(event, PermissionRequest) and isinstance(answer, Allow):
        return request("POST", "/permission/{}/reply", event.id, body={"reply": "once"})
    if isinstance(event, QuestionRequest) and isinstance(answer, dict):
        answers = [list(answer.get(question.text, ())) for question in event.questions]
        return request("POST", "/question/{}/reply", event.id, body={"answers": answers})
    return refusal(event.id, asked, answer.message if isinstance(answer, Deny) else "")
