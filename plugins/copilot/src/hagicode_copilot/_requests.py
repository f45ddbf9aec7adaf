"""What Copilot asks its host, and the answers."""

from typing import Any

from hagicode import Choice, Deny, PermissionRequest, Question, QuestionRequest
from hagicode.plugin import Answer, Frame, Request, ToolKind, as_dict, as_dicts, as_list, as_str
from hagicode_copilot._state import State

_KINDS: dict[str, ToolKind] = {"shell": "execute", "write": "edit", "read": "read"}
_DETAILS = ("intention", "diff", "url", "redirectedFrom", "warning", "requestSandboxBypassReason")
_DECLINED = "The user declined to answer."


def permission_of(data: dict[str, Any], parent: str | None, state: State) -> PermissionRequest:
    asked = as_dict(data.get("permissionRequest"))
    call_id, kind = as_str(asked.get("toolCallId")) or None, as_str(asked.get("kind"))
    call = state.turn.calls.get(call_id or "")  # A subagent's request can come before its call.
    input = dict(call.input) if call else as_dict(asked.get("args"))
    if kind == "shell":
        input = {**input, "command": as_str(asked.get("fullCommandText"))}
    if kind != "mcp":
        input = {**input, **{name: asked[name] for name in _DETAILS if asked.get(name)}}
    return PermissionRequest(
        as_str(data.get("requestId")),
        call_id,
        call.name if call else as_str(asked.get("toolName")) or kind,
        _KINDS.get(kind, "other"),
        input,
        _paths(asked),
        mcp_server=as_str(asked.get("serverName")) if kind == "mcp" else None,
        parent_id=parent,
    )


def _paths(asked: dict[str, Any]) -> tuple[str, ...]:
    sides = [as_dict(edit.get(side)) for edit in as_dicts(asked.get("fileEdits")) for side in ("before", "after")]
    named = [asked.get(name) for name in ("fileName", "path", "resolvedPath")]
    paths = [*named, *(side.get("path") for side in sides), *as_list(asked.get("possiblePaths"))]
    return tuple(dict.fromkeys(filter(None, map(as_str, paths))))


def question_of(frame: Frame, state: State) -> QuestionRequest:
    params, id = as_dict(frame.get("params")), str(frame["id"])
    state.questions[id] = frame
    choices = tuple(Choice(as_str(label)) for label in as_list(params.get("choices")))
    return QuestionRequest(id, (Question(as_str(params.get("question")), options=choices),))


def answer_frames(request: Request, answer: Answer, state: State) -> list[Frame]:
    if isinstance(request, QuestionRequest):
        given = answer.get(request.questions[0].text) if isinstance(answer, dict) else None
        return answer_question(request.id, given[0] if given else _DECLINED, state)
    decision = {"kind": "approve-once"}
    if isinstance(answer, Deny):  # Without feedback, a rejection would abort the turn.
        decision = {"kind": "reject", "feedback": answer.message.strip() or Deny().message}
    return [state.request("session.permissions.handlePendingPermissionRequest", requestId=request.id, result=decision)]


def answer_question(id: str, text: str, state: State) -> list[Frame]:
    if (frame := state.questions.pop(id, None)) is None:
        return []
    offered = as_list(as_dict(frame.get("params")).get("choices"))
    return [state.rpc.result(frame["id"], {"answer": text, "wasFreeform": text not in offered})]


def decline_open_questions(state: State) -> list[Frame]:
    return [frame for id in list(state.questions) for frame in answer_question(id, _DECLINED, state)]
