"""What OpenCode 1.x asks, and the answers to it."""

from hagicode import Allow, Deny, PermissionRequest, Question, QuestionRequest
from hagicode.plugin import Answer, Frame, Mapped, Request, Send, as_dict, as_dicts, as_list, as_str, choices_of
from hagicode_opencode import _mapping
from hagicode_opencode._folders import is_false_alarm
from hagicode_opencode._state import Asked, State, request, session_of


def permission_asked(data: Frame, state: State) -> list[Mapped]:
    call_id, action = as_str(as_dict(data.get("tool")).get("callID")), as_str(data.get("permission"))
    if (call := state.calls.get(call_id)) and call.input is None:
        call.held.append(data)
        return []
    metadata = as_dict(data.get("metadata"))
    # The patterns of an edit are relative to the repository's root, and leave out where a file is moved to.
    paths = [file.get(key) for file in as_dicts(metadata.get("files")) for key in ("filePath", "movePath")]
    paths = paths or as_list(metadata.get("directories")) or [metadata.get("filepath")]
    named = [path for path in map(as_str, paths) if path]
    if is_false_alarm(state, action, named):
        return [Send(_allowance(as_str(data.get("id"))))]
    return [_mapping.permission(state, data, action, call_id, named)]


def question_asked(data: Frame, state: State, parent: str | None) -> QuestionRequest:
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


def _allowance(id: str) -> Frame:
    return request("POST", "/permission/{}/reply", id, body={"reply": "once"})


def refusal(id: str, asked: Asked, message: str = Deny().message) -> Frame:
    if asked.is_question:
        return request("POST", "/question/{}/reject", id)
    # Without a message the turn would end at once, with no word from the model.
    return request("POST", "/permission/{}/reply", id, body={"reply": "reject", "message": message or Deny().message})


def reply(event: Request, asked: Asked, answer: Answer) -> Frame:
    if isinstance(event, PermissionRequest) and isinstance(answer, Allow):
        return _allowance(event.id)
    if isinstance(event, QuestionRequest) and isinstance(answer, dict):
        answers = [list(answer.get(question.text, ())) for question in event.questions]
        return request("POST", "/question/{}/reply", event.id, body={"answers": answers})
    return refusal(event.id, asked, answer.message if isinstance(answer, Deny) else "")
