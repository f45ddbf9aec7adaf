"""The one place that decides how a turn ended."""

from typing import Any, get_args

import attrs

from hagicode import TextDelta, ToolResult, TurnError
from hagicode.plugin import CallFailed, End, ErrorKind, Frame, Mapped, Reply, Send, StopReason, as_dict, as_str
from hagicode_acp._failures import turn_error
from hagicode_acp._quirks import Ending
from hagicode_acp._requests import withdraw
from hagicode_acp._state import NOBODY, State, Turn
from hagicode_acp._tools import announce, end_silent_calls, read_tool
from hagicode_acp._usage import map_tokens
from hagicode_acp._wire import our_meta

_UNFINISHED: dict[str, tuple[StopReason | None, str]] = {
    "refusal": ("refusal", "The model refused to go on"),
    "max_tokens": ("token_limit", "The answer was cut off at the model's token limit"),
    "max_turn_requests": ("turn_limit", "The agent reached its limit of model calls for one turn"),
    "error": (None, "The agent ended the turn with an error"),
}
_EMPTY = TurnError("model", "The turn was empty, which is how some agents report a failed call or a spent quota")


def map_ending(reply: Reply, turn: Turn, state: State) -> list[Mapped]:
    state.speaking, state.message_id = NOBODY, None
    result = as_dict(reply.result)
    if turn.cancelling:
        # An agent that fails to cancel is in an unknown state. Hermes 0.19 then only queues later prompts.
        end = End(cancelled=True, retire=reply.error is not None)
    else:
        usual = _by_the_protocol(result, reply.error, turn)
        ending = Ending(
            result=result,
            error=reply.error,
            held=turn.held,
            spoke_last=turn.spoke_last,
            declined_last=turn.declined_last,
            is_command=turn.is_command,
            is_empty=usual.error == _EMPTY,
        )
        if turn.denials and (prompt := state.quirks.follow_up(ending, turn.denials)):
            return _go_on(prompt, result, turn, state)
        end = state.quirks.end(usual, ending)
        if reply.error is None:
            end = _with_reason(end, usual)
        if not end.cancelled and (told := our_meta(as_dict(reply.error.data) if reply.error else result)):
            end = _as_told(end, usual, told)
    state.turn, state.earlier_message_ids = None, turn.message_ids
    has_failed = end.error is not None or end.stop_reason not in (None, "end")
    items = withdraw(state, lambda request: True, timed_out=state.quirks.request_seconds is not None)
    if turn.held and not has_failed:
        items.append(TextDelta(turn.held))
    if not has_failed and not end.cancelled:
        items += end_silent_calls(turn, state)
    for call in turn.calls.values():
        items += announce(call, read_tool(call.fields, call.title, state), state)
    return [*items, *map_tokens(as_dict(result.get("usage")), state), end]


def _as_told(end: End, usual: End, told: Frame) -> End:
    """`hagicode acp` says exactly how its own turn ended. That never turns a failure into a success."""
    reason: Any = told.get("stopReason") if told.get("stopReason") in get_args(StopReason) else None
    if usual.error is None:
        return attrs.evolve(end, stop_reason=reason)
    kind: Any = told.get("kind") if told.get("kind") in get_args(ErrorKind) else usual.error.kind
    error = TurnError(kind, as_str(told.get("message")) or usual.error.message)
    return attrs.evolve(end, error=error, stop_reason=None if reason == "end" else reason)


def _go_on(prompt: str, result: Frame, turn: Turn, state: State) -> list[Mapped]:
    items = withdraw(state, lambda request: True)
    for call in turn.calls.values():
        items += announce(call, read_tool(call.fields, call.title, state), state)
        items.append(ToolResult(call.id, "A denial stopped this call.", True, parent_id=call.parent_id))
    turn.finished.update(turn.calls)
    turn.calls, turn.denials = {}, []
    params = {"sessionId": state.session_id, "prompt": [{"type": "text", "text": state.quirks.literal(prompt)}]}
    return [*items, *map_tokens(as_dict(result.get("usage")), state), Send(state.rpc.request("session/prompt", params))]


def _with_reason(corrected: End, usual: End) -> End:
    """An empty turn gets its reason last, so that it hides no cause that a quirk knows."""
    if corrected.error == usual.error and corrected.stop_reason not in (None, usual.stop_reason):
        return attrs.evolve(corrected, error=None)
    return attrs.evolve(corrected, stop_reason="empty") if corrected.error == _EMPTY else corrected


def _by_the_protocol(result: Frame, error: CallFailed | None, turn: Turn) -> End:
    if error is not None:
        failure = turn_error(error)
        return End(failure, retire=failure.kind == "session_not_found")
    reason = as_str(result.get("stopReason"))
    if reason == "cancelled":
        return End(cancelled=True)
    if reason in _UNFINISHED:
        stop_reason, words = _UNFINISHED[reason]
        return End(TurnError("model", words), stop_reason=stop_reason)
    if reason != "end_turn":
        return End(TurnError("protocol", f"The agent ended the turn with the unknown stop reason {reason!r}"))
    if turn.has_output:
        return End(stop_reason="end")
    if turn.has_media or turn.is_command:  # With "end", the core could take it for empty.
        return End()
    return End(_EMPTY)
