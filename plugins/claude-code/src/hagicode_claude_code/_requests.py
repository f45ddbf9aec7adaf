"""Permission requests and questions. The CLI shows each call to our hook first, and then may ask with can_use_tool."""

from collections.abc import Iterator
from typing import Literal

from hagicode import Allow, Deny, PermissionRequest, Question, QuestionRequest
from hagicode.plugin import (
    Answer,
    Frame,
    Mapped,
    Preview,
    Request,
    Send,
    as_dict,
    as_dicts,
    as_str,
    choices_of,
    mcp_origin,
)
from hagicode_claude_code._gates import is_gated
from hagicode_claude_code._state import State
from hagicode_claude_code._tools import kind_of, shape_of

_BEFORE_A_CALL, _AFTER_A_CALL = "before-a-call", "after-a-call"
_HOOK_SECONDS = 7 * 24 * 3600  # A person may have to answer. The turn's own timeouts are the limit.
HOOKS = {
    "PreToolUse": [{"hookCallbackIds": [_BEFORE_A_CALL], "timeout": _HOOK_SECONDS}],
    "PostToolBatch": [{"hookCallbackIds": [_AFTER_A_CALL]}],
}

_OUR_REASON = "hagicode asks before this tool."
_NO_ACTIONS = ("AskUserQuestion", "StructuredOutput")


def _response(id: object, **body: object) -> Frame:
    return {"type": "control_response", "response": {"request_id": id, **body}}


def _success(id: str, **response: object) -> Frame:
    return _response(id, subtype="success", response=response)


def _hook_says(id: str, **output: object) -> Frame:
    return _success(id, hookSpecificOutput={"hookEventName": "PreToolUse", **output})


def _hook_denies(id: str, message: str) -> Frame:
    return _hook_says(id, permissionDecision="deny", permissionDecisionReason=message)


def on_request(frame: Frame, state: State) -> Iterator[Mapped]:
    id, request = as_str(frame.get("request_id")), as_dict(frame.get("request"))
    if request.get("subtype") == "can_use_tool":
        yield _on_asking(id, request, state)
    elif request.get("subtype") == "hook_callback":
        yield from _on_hook(id, request, state)
    else:
        yield Send(_response(frame.get("request_id"), subtype="error", error="The host does not handle this request."))


def _on_hook(id: str, request: Frame, state: State) -> Iterator[Mapped]:
    seen = as_dict(request.get("input"))
    state.folders[as_str(seen.get("agent_id"))] = as_str(seen.get("cwd"))
    if not seen.get("agent_id"):
        state.mode = as_str(seen.get("permission_mode"))
    if request.get("callback_id") != _BEFORE_A_CALL or seen.get("tool_name") in _NO_ACTIONS:
        yield Send(_success(id))
    elif state.meter is None:
        yield on_held_call(id, seen, state)
    else:  # A budget must know what is spent before it judges the call.
        asking = state.control("get_usage", skip_behaviors=True)
        state.held_calls[asking["request_id"]] = (id, seen)
        yield Send(asking)


def on_held_call(id: str, seen: Frame, state: State) -> Mapped:
    if is_gated(seen, state):
        go_on = _hook_says(id, permissionDecision="ask", permissionDecisionReason=_OUR_REASON)
    else:
        go_on = _success(id)
    if not state.options.ask_always:
        return Send(go_on)
    if not state.is_ours:
        return Send(_hook_denies(id, Deny().message))
    state.previews[call := as_str(seen.get("tool_use_id"))] = id
    return Preview(_permission(id, call, {**seen, "input": seen.get("tool_input")}, state), go_on)


def _on_asking(id: str, request: Frame, state: State) -> Mapped:
    if not state.is_ours:
        return Send(_success(id, behavior="deny", message=Deny().message))
    call, input = as_str(request.get("tool_use_id")), as_dict(request.get("input"))
    if state.approved.pop(call, None) == input:  # A person has just said yes to the hook.
        return Send(_success(id, behavior="allow", updatedInput=input))
    state.request_inputs[id] = input
    if request.get("tool_name") == "AskUserQuestion":
        questions = tuple(map(_question, as_dicts(input.get("questions"))))
        return QuestionRequest(id, questions, parent_id=state.subagent_calls.get(call))
    return _permission(id, call, request, state)


def _permission(id: str, call: str, request: Frame, state: State) -> PermissionRequest:
    tool, input = as_str(request.get("tool_name")), as_dict(request.get("input"))
    shape = shape_of(tool, input, state, state.folder_of(as_str(request.get("agent_id"))))
    paths = [*shape.pop("paths", [as_str(input.get("file_path"))]), as_str(request.get("blocked_path"))]
    servers = [*state.mcp_servers, *filter(None, [as_str(as_dict(request.get("mcp_server")).get("name"))])]
    server, mcp_tool = mcp_origin(tool, state.options, servers=servers)
    return PermissionRequest(
        id,
        call or None,
        tool,
        kind_of(tool),
        input,
        tuple(dict.fromkeys(filter(None, paths))),
        mcp_server=server,
        mcp_tool=mcp_tool,
        asked_by=_asker(request, state),
        parent_id=state.subagent_calls.get(call),
        **shape,
    )


def _asker(request: Frame, state: State) -> Literal["cli", "user"]:
    reason = request.get("decision_reason_type")
    if request.get("hook_asked") or reason == "hook":
        said = request.get("hook_ask_reason" if request.get("hook_asked") else "decision_reason")
        if said != _OUR_REASON:
            return "user"
    if reason == "subcommandResults" and state.may_ask_about_commands:
        # The CLI does not name the rule that one command of several fits. It only offers no rule that would allow them.
        return "cli" if request.get("permission_suggestions") else "user"
    return "user" if reason == "rule" or request.get("matched_ask_rule") else "cli"


def _question(asked: Frame) -> Question:
    return Question(
        as_str(asked.get("question")),
        as_str(asked.get("header")),
        choices_of(asked.get("options")),
        bool(asked.get("multiSelect")),
    )


def answer_frame(request: Request, answer: Answer, state: State) -> Frame:
    if isinstance(request, PermissionRequest) and state.previews.get(request.tool_call_id or "") == request.id:
        return _hook_answer(request, answer, state)
    input = state.request_inputs.pop(request.id, {})
    if answer is None or isinstance(answer, Deny):
        message = answer.message if answer else "The user declined to answer."
        return _success(request.id, behavior="deny", message=message)
    if isinstance(answer, Allow):
        input = input if answer.input is None else answer.input
    else:
        input = {**input, "answers": {text: ", ".join(values) for text, values in answer.items()}}
    return _success(request.id, behavior="allow", updatedInput=input)


def _hook_answer(request: PermissionRequest, answer: Answer, state: State) -> Frame:
    """The user's own deny and ask rules are applied after a hook's approval."""
    if not isinstance(answer, Allow):
        return _hook_denies(request.id, (answer if isinstance(answer, Deny) else Deny()).message)
    if answer.input is not None:  # This may be a plugin's doing, which does not answer the user's ask rule.
        return _hook_says(request.id, permissionDecision="allow", updatedInput=answer.input)
    state.approved[request.tool_call_id or ""] = request.input
    return _success(request.id)
