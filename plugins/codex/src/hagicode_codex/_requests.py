"""What Codex asks its host, and the answers."""

import functools
import json
import re
from typing import Any

from hagicode import Allow, Choice, Deny, Notice, PermissionRequest, Question, QuestionRequest, Unrecognized
from hagicode.plugin import Answer, Frame, Mapped, Request, Send, as_dict, as_dicts, as_list, as_str, choices_of
from hagicode_codex._state import State
from hagicode_codex._tools import command_fields, mcp_name

NO_REASONS = "hagicode/recordedWithoutReasons"

_COMMAND = "item/commandExecution/requestApproval"
_PATCH = "item/fileChange/requestApproval"
_SANDBOX = "item/permissions/requestApproval"
_QUESTIONS = "item/tool/requestUserInput"
_ELICITATION = "mcpServer/elicitation/request"

_COMMAND_FIELDS = ("command", "cwd", "reason", "additionalPermissions", "networkApprovalContext")
_BY_A_PROMPT_RULE = re.compile(r"`.*` requires approval( by policy$|: )", re.DOTALL)
_BEYOND_THE_SANDBOX = Deny("This reaches beyond the sandbox, which no approval can widen in this session.")


def map_request(frame: Frame, state: State) -> list[Mapped]:
    params = as_dict(frame.get("params"))
    if request := _request_of(str(frame["id"]), frame["method"], params, state):
        if isinstance(request, PermissionRequest) and state.limits.rules_out(request):
            return [Send(_answer_frame(frame, _BEYOND_THE_SANDBOX, state))]
        state.requests[request.id] = frame
        return [request]
    if frame["method"] == _ELICITATION:
        asked = f"The MCP server {as_str(params.get('serverName'))} asked for input, which was declined"
        refusal = state.rpc.result(frame["id"], {"action": "decline"})
        return [Send(refusal), Notice("warning", f"{asked}: {as_str(params.get('message'))}")]
    return [Send(state.rpc.error(frame["id"])), Unrecognized(frame)]


def _request_of(id: str, method: str, params: dict[str, Any], state: State) -> Request | None:
    parent, call_id = state.parent_of(as_str(params.get("threadId"))), as_str(params.get("itemId")) or None
    request = functools.partial(PermissionRequest, id, call_id, parent_id=parent)

    def given(*names: str) -> dict[str, Any]:
        return {name: params[name] for name in names if params.get(name) is not None}

    if method == _COMMAND:
        # From the request itself: in the call, Codex blanks out whatever looks like a key.
        return request(
            "shell",
            "execute",
            given(*_COMMAND_FIELDS),
            **command_fields(params),
            uses_network=bool(params.get("networkApprovalContext")),
            asked_by="user" if _BY_A_PROMPT_RULE.match(as_str(params.get("reason"))) else "cli",
        )
    if method == _PATCH:
        call = state.turn.calls.get(call_id or "")  # Only the call says which files.
        patch = {**(call.input if call else {}), **given("reason", "grantRoot")}
        if call is None or "grantRoot" in patch:  # A grant reaches beyond these files.
            return request("apply_patch", "edit", patch)
        asked_by = state.limits.asker_of_a_patch(call.paths)
        return request("apply_patch", "edit", patch, call.paths, changes=call.changes, asked_by=asked_by)
    if method == _SANDBOX:
        return request("request_permissions", "other", given("permissions", "reason"))
    if method == _QUESTIONS:
        return QuestionRequest(id, tuple(map(_question, as_dicts(params.get("questions")))), parent_id=parent)
    if method == _ELICITATION and as_dict(params.get("_meta")).get("codex_approval_kind") == "mcp_tool_call":
        return _mcp_request(id, params, parent, state)
    return None


def _mcp_request(id: str, params: dict[str, Any], parent: str | None, state: State) -> PermissionRequest:
    """The request names no call, and older builds name no tool."""
    server, meta = as_str(params.get("serverName")), as_dict(params.get("_meta"))
    tool, arguments, prefix = as_str(meta.get("tool_name")), as_dict(meta.get("tool_params")), mcp_name(server, "")
    calls = [call for call in state.turn.calls.values() if (call.input, call.parent_id) == (arguments, parent)]
    calls = [call for call in calls if (call.name == prefix + tool if tool else call.name.startswith(prefix))]
    call_id, name = (calls[0].id, calls[0].name) if calls else (None, prefix + tool)
    tool = name.removeprefix(prefix)
    asked_by = state.limits.asker_of_an_mcp_call(server, tool, is_read_only=call_id in state.turn.read_only_calls)
    return PermissionRequest(
        id,
        call_id,
        name,
        "other",
        arguments,
        mcp_server=server,
        mcp_tool=tool or None,
        asked_by=asked_by,
        parent_id=parent,
    )


def _question(asked: dict[str, Any]) -> Question:
    return Question(as_str(asked.get("question")), as_str(asked.get("header")), choices_of(asked.get("options")))


def ask_without_waiting(message: dict[str, Any], state: State) -> QuestionRequest:
    """Codex's own models ask in a message, and work on. The answer is the user's next message."""
    questions = (
        Question(as_str(asked.get("title")), options=tuple(Choice(as_str(o)) for o in as_list(asked.get("options"))))
        for asked in as_dicts(message.get("questions"))
    )
    request = QuestionRequest(as_str(message.get("id")), tuple(questions))
    state.turn.questions.add(request.id)
    return request


def _answer_as_a_message(answers: dict[str, Any], state: State) -> Frame:
    """`turn/start` steers a turn that still runs, and otherwise starts one."""
    text = "\n\n".join(f"Question: {question}\nAnswer: {', '.join(given)}" for question, given in answers.items())
    state.turn.answers_sent += 1
    params = {"threadId": state.thread, "input": [{"type": "text", "text": text}], **state.turn.settings}
    return state.rpc.request("turn/start", params)


def answer_frames(request: Request, answer: Answer, state: State) -> list[Frame]:
    if request.id in state.turn.questions:
        state.turn.questions.remove(request.id)
        return [_answer_as_a_message(answer, state)] if isinstance(answer, dict) else []
    frame = state.requests.pop(request.id, None)
    return [] if frame is None else [_answer_frame(frame, answer, state)]


def _answer_frame(frame: Frame, answer: Answer, state: State) -> Frame:
    """An answer has no room for a reason, so that goes into the conversation. The answer follows once it is there."""
    result = state.rpc.result(frame["id"], _result(frame, answer))
    if not isinstance(answer, Deny) or answer.message in ("", Deny().message) or not state.gives_reasons:
        return result
    text = f"A tool call was refused, with this reason: {json.dumps(answer.message, ensure_ascii=False)}"
    item = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": text}]}
    thread = as_dict(frame.get("params")).get("threadId")
    reason = state.rpc.request("thread/inject_items", {"threadId": thread, "items": [item]})
    state.denials[reason["id"]] = result
    return reason


def _result(frame: Frame, answer: Answer) -> dict[str, Any]:
    method, params, allowed = frame["method"], as_dict(frame.get("params")), isinstance(answer, Allow)
    if method == _QUESTIONS:
        answers = answer if isinstance(answer, dict) else {}
        texts = {as_str(asked.get("id")): as_str(asked.get("question")) for asked in as_dicts(params.get("questions"))}
        return {"answers": {id: {"answers": list(answers[text])} for id, text in texts.items() if text in answers}}
    if method == _ELICITATION:
        return {"action": "accept", "content": {}} if allowed else {"action": "decline"}
    if method == _SANDBOX:
        return {"permissions": as_dict(params.get("permissions")) if allowed else {}, "scope": "turn"}
    return {"decision": "accept" if allowed else "decline"}
