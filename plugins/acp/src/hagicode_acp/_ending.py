"""The one place that decides how a turn ended."""

from hagicode import TextDelta, TurnError
from hagicode.plugin import CallFailed, End, Frame, Mapped, Reply, as_dict, as_str
from hagicode_acp._failures import turn_error
from hagicode_acp._quirks import Ending
from hagicode_acp._requests import withdraw
from hagicode_acp._state import NOBODY, State, Turn
from hagicode_acp._tools import announce, end_silent_calls, read_tool
from hagicode_acp._usage import map_tokens

_UNFINISHED = {
    "refusal": "The model refused to go on",
    "max_tokens": "The answer was cut off at the model's token limit",
    "max_turn_requests": "The agent reached its limit of model calls for one turn",
    "error": "The agent ended the turn with an error",
}


def map_ending(reply: Reply, turn: Turn, state: State) -> list[Mapped]:
    state.turn, state.speaking, state.earlier_message_ids = None, NOBODY, turn.message_ids
    result = as_dict(reply.result)
    if turn.cancelling:
        # An agent that fails to cancel is in an unknown state. Hermes 0.19 then only queues later prompts.
        end = End(cancelled=True, retire=reply.error is not None)
    else:
        ending = Ending(
            result=result,
            error=reply.error,
            held=turn.held,
            spoke_last=turn.spoke_last,
            declined_last=turn.declined_last,
            is_command=turn.is_command,
        )
        end = state.quirks.end(_by_the_protocol(result, reply.error, turn), ending)
    items = withdraw(state, lambda request: True, timed_out=state.quirks.request_seconds is not None)
    if turn.held and end.error is None:
        items.append(TextDelta(turn.held))
    if end.error is None and not end.cancelled:
        items += end_silent_calls(turn, state)
    for call in turn.calls.values():
        items += announce(call, read_tool(call.fields, call.title, state))
    return [*items, *map_tokens(as_dict(result.get("usage")), state), end]


def _by_the_protocol(result: Frame, error: CallFailed | None, turn: Turn) -> End:
    if error is not None:
        failure = turn_error(error)
        return End(failure, retire=failure.kind == "session_not_found")
    reason = as_str(result.get("stopReason"))
    if reason == "cancelled":
        return End(cancelled=True)
    if reason in _UNFINISHED:
        return End(TurnError("model", _UNFINISHED[reason]))
    if reason != "end_turn":
        return End(TurnError("protocol", f"The agent ended the turn with the unknown stop reason {reason!r}"))
    if turn.has_output or turn.is_command:
        return End()
    return End(TurnError("model", "The turn was empty, which is how some agents report a failed call or a spent quota"))
