"""The agent's requests, and our answers. Each gets exactly one."""

import functools
import os
from collections.abc import Callable

import anyio

from hagicode import Allow, Choice, Deny, Notice, PermissionRequest, Question, QuestionRequest, Unrecognized
from hagicode.plugin import (
    Answer,
    Frame,
    Mapped,
    Request,
    Send,
    Task,
    Wire,
    Withdraw,
    as_dict,
    as_dicts,
    as_str,
    hookimpl,
)
from hagicode_acp._forms import content_of, questions_of
from hagicode_acp._intent import intent_of
from hagicode_acp._quirks import Tool
from hagicode_acp._state import Call, OpenRequest, State, Turn
from hagicode_acp._tools import announce, merged, read_tool

_TRAVEL_SECONDS = 0.5  # An answer given later than this before the agent's limit might not count.


def map_request(frame: Frame, state: State) -> list[Mapped]:
    params = as_dict(frame.get("params"))
    # The agent's own numbers start again in each process, so a late answer could meet another request.
    id = os.urandom(8).hex()
    items: list[Mapped]
    if frame["method"] == "session/request_permission":
        state.requests[id] = OpenRequest(frame["id"], params)
        items = _map_permission(id, state)
    elif frame["method"] == "elicitation/create" and params.get("mode", "form") == "form":
        state.requests[id] = OpenRequest(frame["id"], params, is_form=True)
        items = [QuestionRequest(id, questions_of(params), parent_id=parent_of(params, state))]
    elif frame["method"] == "elicitation/create":
        return [Send(state.rpc.result(frame["id"], {"action": "decline"})), Unrecognized(frame)]
    else:
        return [Send(state.rpc.error(frame["id"])), Unrecognized(frame)]
    if state.quirks.request_seconds is not None:
        items.append(Task(functools.partial(_expire, id, state.quirks.request_seconds, state)))
    return items


def parent_of(params: Frame, state: State) -> str | None:
    """Any session but ours is a subagent's."""
    session_id = as_str(params.get("sessionId"))
    return session_id if session_id and session_id != state.session_id else None


def _offered(request: OpenRequest, kind: str) -> list[Frame]:
    return [option for option in as_dicts(request.params.get("options")) if option.get("kind") == kind]


def _same_call(asked: Frame, turn: Turn) -> Call | None:
    """Only some agents repeat the call's id in their request; others repeat its input."""
    if call := turn.calls.get(as_str(asked.get("toolCallId"))):
        return call
    input = asked.get("rawInput")
    twins = [call for call in turn.calls.values() if input and not call.asked and call.fields.get("rawInput") == input]
    return twins[0] if twins and all(twin.title == twins[0].title for twin in twins) else None


def _likely_call(asked: Tool, turn: Turn, state: State) -> Call | None:
    """A guess links a request to a call, but adds nothing to what the caller or the policy decides on."""
    unasked = [(call, read_tool(call.fields, call.title, state)) for call in turn.calls.values() if not call.asked]
    alike = [(call, tool) for call, tool in unasked if asked.kind in (tool.kind, "other")]
    if len(alike) == 1:
        return alike[0][0]
    return next((call for call, tool in alike if set(tool.paths) & set(asked.paths)), None)


def _map_permission(id: str, state: State) -> list[Mapped]:
    request, turn = state.requests[id], state.turn or Turn()
    asked, parent_id = as_dict(request.params.get("toolCall")), parent_of(request.params, state)
    items: list[Mapped] = []
    if call := _same_call(asked, turn):
        parent_id = parent_id or call.parent_id
        items += announce(call, read_tool(merged(asked, call.fields), call.title, state), state)
        # What the agent said about the call first is often more exact than the request's prose.
        own = {key: value for key, value in asked.items() if key not in ("content", "title") or key not in call.fields}
        tool = read_tool(merged(call.fields, own), call.title, state)
    else:
        tool = read_tool(asked, "", state)
    if question := state.quirks.question(tool) or _as_question(tool, request):
        request.labels = [choice.label for choice in question.options]
        return [*items, QuestionRequest(id, (question,), parent_id=parent_id)]
    if call := call or _likely_call(tool, turn, state):
        call.asked, call.unapproved, request.call_id = True, True, call.id
    tool = state.quirks.permission_request(tool)
    if tool.is_forbidden:
        del state.requests[id]
        refusal = Notice("warning", f"The user's own settings deny this call of {tool.name}.", parent_id=parent_id)
        return [*items, refusal, Send(_choice(request, None, state))]
    if _allowing_option(request, state) is None:
        items.append(Notice("warning", f"The agent offers no way to allow {tool.name} only once, so it cannot run."))
    call_id = request.call_id or as_str(asked.get("toolCallId")) or None
    fields = (id, call_id, tool.name, tool.kind, tool.input, tool.paths)
    more = intent_of(tool, state.options.workdir)
    more.update(mcp_server=tool.mcp_server, mcp_tool=tool.mcp_tool, asked_by=tool.asked_by)
    return [*items, PermissionRequest(*fields, parent_id=parent_id, **more)]


def _as_question(tool: Tool, request: OpenRequest) -> Question | None:
    """To allow a request with several ways of saying yes would be to choose for the user."""
    choices = tuple(Choice(as_str(option.get("name"))) for option in _offered(request, "allow_once"))
    if tool.kind != "other" or len(choices) < 2:
        return None
    return Question(as_str(as_dict(request.params.get("toolCall")).get("title")) or tool.name, options=choices)


def _allowing_option(request: OpenRequest, state: State) -> Frame | None:
    lasting = [] if state.options.must_ask else _offered(request, "allow_always")
    return next(iter(_offered(request, "allow_once") + lasting), None)


@hookimpl
def handle_question(request: Request, answer: Answer, state: State) -> list[Frame]:
    """The hook for every ACP provider: import it into the plugin's module."""
    if (waiting := state.requests.pop(request.id, None)) is None:
        return []
    turn = state.turn or Turn()
    if turn.cancelling:
        return [_cancellation(waiting, state)]
    answers = answer if isinstance(answer, dict) else {}
    if waiting.is_form:
        content = content_of(waiting.params, answers) if answers else None
        turn.declined_last = content is None
        result = {"action": "decline"} if content is None else {"action": "accept", "content": content}
        return [state.rpc.result(waiting.rpc_id, result)]
    if waiting.labels is None:
        chosen = _allowing_option(waiting, state) if isinstance(answer, Allow) else None
        if chosen is not None and waiting.call_id in turn.calls:
            turn.calls[waiting.call_id].unapproved = False
        if isinstance(answer, Deny):
            turn.denials.append(answer.message)
    else:
        options = zip(waiting.labels, _offered(waiting, "allow_once"), strict=False)
        chosen = next((option for label, option in options if (label,) in answers.values()), None)
        turn.declined_last = chosen is None
    return [_choice(waiting, chosen, state)]


def _choice(request: OpenRequest, chosen: Frame | None, state: State) -> Frame:
    """With none chosen, it is a refusal."""
    chosen = chosen or next(iter(_offered(request, "reject_once") + _offered(request, "reject_always")), None)
    if chosen is None:
        return _cancellation(request, state)
    return state.rpc.result(request.rpc_id, {"outcome": {"outcome": "selected", "optionId": chosen.get("optionId")}})


def _cancellation(request: OpenRequest, state: State) -> Frame:
    result = {"action": "cancel"} if request.is_form else {"outcome": {"outcome": "cancelled"}}
    return state.rpc.result(request.rpc_id, result)


def withdraw(state: State, which: Callable[[OpenRequest], bool], *, timed_out: bool = False) -> list[Mapped]:
    """Closes requests on both sides without an answer from the caller."""
    items: list[Mapped] = []
    for id, request in list(state.requests.items()):
        if which(request):
            del state.requests[id]
            items += [Withdraw(id, "timed_out" if timed_out else "withdrawn"), Send(_cancellation(request, state))]
    return items


async def _expire(id: str, seconds: float, state: State, wire: Wire) -> None:
    await anyio.sleep(max(seconds - _TRAVEL_SECONDS, 0))
    expired = state.requests.get(id)
    wire.emit(*withdraw(state, lambda request: request is expired, timed_out=True))


def withdraw_ended(items: list[Mapped], turn: Turn, state: State) -> list[Mapped]:
    """A call that has ended waits for no permission."""
    gave_up = state.quirks.request_seconds is not None
    return [*withdraw(state, lambda request: request.call_id in turn.finished, timed_out=gave_up), *items]
