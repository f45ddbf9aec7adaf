"""What OpenCode 1.x asks, and the answers to it."""

import os

from hagicode import Allow, Deny, PermissionRequest, Question, QuestionRequest
from hagicode.plugin import Answer, Frame, Mapped, Request, Send, as_dict, as_dicts, as_list, as_str, choices_of
from hagicode_opencode._asking import Ask, judged, marked
from hagicode_opencode._paths import from_root
from hagicode_opencode._state import Asked, State, request, session_of
from hagicode_opencode._templates import referenced_files


def permission_asked(data: Frame, state: State) -> list[Mapped]:
    call_id, action = as_str(as_dict(data.get("tool")).get("callID")), as_str(data.get("permission"))
    if (call := state.calls.get(call_id)) and call.intent is None:
        call.held.append(data)
        return []
    metadata = as_dict(data.get("metadata"))
    # The patterns of an edit are relative to the repository's root, and leave out where a file is moved to.
    paths = [file.get(key) for file in as_dicts(metadata.get("files")) for key in ("filePath", "movePath")]
    paths = paths or as_list(metadata.get("directories")) or [metadata.get("filepath")]
    prompt = call.intent.input.get("prompt") if call and call.intent and action == "task" else None
    attached = _mentioned_files(as_str(prompt), state)
    ask = Ask(
        as_str(data.get("id")),
        session_of(data),
        action,
        [as_str(pattern) for pattern in as_list(data.get("patterns"))],
        call_id,
        attached or [path for path in map(as_str, paths) if path],
        metadata,
        [from_root(path, state.root) for path in attached],
    )
    if isinstance(verdict := judged(ask, state), PermissionRequest):
        return [verdict]
    asked = Asked(ask.session, call=call)
    return [Send(marked(_decision(ask.id, asked, verdict), asked, verdict))]


def _mentioned_files(prompt: str, state: State) -> list[str]:
    """1.x reads each `@path` into a subagent's prompt, wherever the file is and whatever the rules say."""
    home = state.options.env.get("HOME") or os.path.expanduser("~")
    return list(referenced_files(prompt, state.root, home))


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


def _decision(id: str, asked: Asked, answer: Answer) -> Frame:
    if isinstance(answer, Allow) and not asked.is_question:
        return request("POST", "/permission/{}/reply", id, body={"reply": "once"})
    return refusal(id, asked, answer.message if isinstance(answer, Deny) else "")


def refusal(id: str, asked: Asked, message: str = Deny().message) -> Frame:
    if asked.is_question:
        return request("POST", "/question/{}/reject", id)
    # Without a message the turn would end at once, with no word from the model.
    return request("POST", "/permission/{}/reply", id, body={"reply": "reject", "message": message or Deny().message})


def reply(event: Request, asked: Asked, answer: Answer) -> Frame:
    if isinstance(event, QuestionRequest) and isinstance(answer, dict):
        answers = [list(answer.get(question.text, ())) for question in event.questions]
        return request("POST", "/question/{}/reply", event.id, body={"answers": answers})
    return _decision(event.id, asked, answer)
