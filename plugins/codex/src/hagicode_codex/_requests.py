"""What Codex asks its host, and the answers."""

from typing import Any

from hagicode import Allow, Choice, Notice, PermissionRequest, Question, QuestionRequest, Unrecognized
from hagicode.plugin import Answer, Frame, Mapped, Request, Send, as_dict, as_dicts, as_list, as_str, choices_of
from hagicode_codex._state import State
from hagicode_codex._tools import changed_paths, mcp_name

_COMMAND = "item/commandExecution/requestApproval"
_PATCH = "item/fileChange/requestApproval"
_SANDBOX = "item/permissions/requestApproval"
_QUESTIONS = "item/tool/requestUserInput"
_ELICITATION = "mcpServer/elicitation/request"

_COMMAND_FIELDS = ("command", "cwd", "reason", "additionalPermissions", "networkApprovalContext")


def map_request(frame: Frame, state: State) -> list[Mapped]:
    params = as_dict(frame.get("params"))
    if request := _request_of(str(frame["id"]), frame["method"], params, state):
        state.requests[request.id] = frame
        return [request]
    if frame["method"] == _ELICITATION:
        asked = f"The MCP server {as_str(params.get('serverName'))} asked for input, which was declined"
        refusal = state.rpc.result(frame["id"], {"action": "decline"})
        return [Send(refusal), Notice("warning", f"{asked}: {as_str(params.get('message'))}")]
    return [Send(state.rpc.error(frame["id"])), Unrecognized(frame)]


def _request_of(id: str, method: str, params: dict[str, Any], state: State) -> Request | None:
    parent, call_id = state.parent_of(as_str(params.get("threadId"))), as_str(params.get("itemId")) or None
    meta = as_dict(params.get("_meta"))

    def given(*names: str) -> dict[str, Any]:
        return {name: params[name] for name in names if params.get(name) is not None}

    if method == _COMMAND:
        return PermissionRequest(id, call_id, "shell", "execute", given(*_COMMAND_FIELDS), parent_id=parent)
    if method == _PATCH:
        call = state.turn.calls.get(call_id or "")  # Only the call says which files.
        patch = {**(call.input if call else {}), **given("reason", "grantRoot")}
        paths = () if "grantRoot" in patch else changed_paths(patch)  # A grant reaches beyond these files.
        return PermissionRequest(id, call_id, "apply_patch", "edit", patch, paths, parent_id=parent)
    if method == _SANDBOX:
        wanted = given("permissions", "reason")
        return PermissionRequest(id, call_id, "request_permissions", "other", wanted, parent_id=parent)
    if method == _QUESTIONS:
        return QuestionRequest(id, tuple(map(_question, as_dicts(params.get("questions")))), parent_id=parent)
    if method == _ELICITATION and meta.get("codex_approval_kind") == "mcp_tool_call":
        server, arguments = as_str(params.get("serverName")), as_dict(meta.get("tool_params"))
        # The request names no call, and older builds name no tool.
        prefix = mcp_name(server, meta.get("tool_name"))
        calls = (call for call in state.turn.calls.values() if call.name.startswith(prefix) and call.input == arguments)
        call = next(calls, None)
        call_id, tool = (call.id, call.name) if call else (None, prefix)
        return PermissionRequest(id, call_id, tool, "other", arguments, mcp_server=server, parent_id=parent)
    return None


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
    return [] if frame is None else [state.rpc.result(frame["id"], _result(frame, answer))]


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
