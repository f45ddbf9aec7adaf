"""What Copilot asks its host, and the answers."""

from pathlib import Path
from typing import Any

from hagicode import Allow, Choice, Deny, FileChange, PermissionRequest, Question, QuestionRequest
from hagicode.plugin import (
    Answer,
    Frame,
    Request,
    ToolKind,
    as_dict,
    as_dicts,
    as_list,
    as_str,
    change_by_patching,
    change_by_replacing,
    change_by_writing,
)
from hagicode_copilot._hook import answer_hook
from hagicode_copilot._state import State
from hagicode_copilot._tools import input_of, kind_of, shape_of

_KINDS: dict[str, ToolKind] = {"shell": "execute", "write": "edit", "read": "read"}
_DETAILS = ("intention", "diff", "url", "redirectedFrom", "warning", "requestSandboxBypassReason")
_NEWS = ("redirectedFrom", "requestSandboxBypass", "requestSandboxPermissive", "managedApprovalRequired")
_DECLINED = "The user declined to answer."


def permission_of(data: dict[str, Any], parent: str | None, state: State) -> PermissionRequest:
    asked, folder = as_dict(data.get("permissionRequest")), state.options.workdir
    call_id, kind = as_str(asked.get("toolCallId")) or None, as_str(asked.get("kind"))
    call = state.turn.calls.get(call_id or "")  # A subagent's request can come before its call.
    tool = call.name if call else as_str(asked.get("toolName")) or kind
    input = dict(call.input) if call else as_dict(asked.get("args"))
    if kind == "shell":
        input = {**input, "command": as_str(asked.get("fullCommandText"))}
    if kind != "mcp":
        input = {**input, **{name: asked[name] for name in _DETAILS if asked.get(name)}}
    if kind == "hook":  # One of the user's own asks, and Copilot then asks nothing more.
        input = {**input, **input_of(asked.get("toolArgs"))}
        shape, origin = shape_of(tool, input, folder), state.mcp_tools.get(tool, (None, None))
    else:
        shape = {"paths": _paths(asked), "url": as_str(asked.get("url")) or None, "changes": _changes(asked, folder)}
        origin = (as_str(asked.get("serverName")), as_str(asked.get("toolName"))) if kind == "mcp" else (None, None)
    if origin[0] is not None and origin[1] == tool:  # A request has the name that the model knows.
        origin = state.mcp_tools.get(tool, (origin[0], tool.removeprefix(f"{origin[0]}-")))
    if kind == "hook":
        state.turn.asked_by_hook.add(as_str(data.get("requestId")))
    return PermissionRequest(
        as_str(data.get("requestId")),
        call_id,
        tool,
        kind_of(tool) if kind == "hook" else _KINDS.get(kind, "other"),
        input,
        mcp_server=origin[0],
        mcp_tool=origin[1],
        asked_by="user" if kind == "hook" or asked.get("managedApprovalRequired") else "cli",
        parent_id=parent,
        **shape,
    )


def is_approved(data: dict[str, Any], state: State) -> bool:
    """Whether this asks only what was answered in a hook. A redirect or a way out of the sandbox is news."""
    asked = as_dict(data.get("permissionRequest"))
    is_news = asked.get("kind") == "hook" or any(map(asked.get, _NEWS))
    return as_str(asked.get("toolCallId")) in state.turn.approved and not is_news


def _changes(asked: dict[str, Any], folder: Path) -> tuple[FileChange, ...]:
    changes = []
    for edit in as_dicts(asked.get("fileEdits")):
        before, after = as_dict(edit.get("before")), as_dict(edit.get("after"))
        old, new = as_str(before.get("path")), as_str(after.get("path"))
        if old and old != new:
            changes.append(change_by_writing(folder, old, None))
        if new and not isinstance(after.get("content"), str):
            changes.append(FileChange(new))
        elif new and old == new:
            changes.append(change_by_replacing(folder, new, [(as_str(before.get("content")), after["content"])]))
        elif new:
            changes.append(change_by_writing(folder, new, after["content"]))
    if not changes and (name := as_str(asked.get("fileName"))):
        changes.append(change_by_patching(folder, name, as_str(asked.get("diff"))))
    return tuple(changes)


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
    if request.id in state.turn.held:
        return [answer_hook(request, answer, state)]
    if request.id in state.turn.asked_by_hook and request.tool_call_id and isinstance(answer, Allow):
        state.turn.approved.add(request.tool_call_id)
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
