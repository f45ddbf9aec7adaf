"""How a turn ended. CodeBuddy's stop reason alone does not say."""

import re

from hagicode import TurnError
from hagicode.plugin import End, Frame, StopReason, as_dict, as_int, as_str, kind_of_status, parse_frame
from hagicode_acp import Ending
from hagicode_codebuddy._turn import TurnWatch

_UNFINISHED: dict[str, StopReason] = {"length": "token_limit", "content_filter": "refusal"}
_TURN_LIMIT = re.compile(r"Max turns \(\d+\) exceeded")
_BUSY = "CodeBuddy was busy with a reply about background work, and did not take the prompt; send it again"


def was_denied(result: Frame) -> bool:
    """A refusal ends its turn, as cancelled."""
    return as_dict(result.get("_meta")).get("codebuddy.ai/outcome") == "PERMISSION_DENIED"


def corrected_end(end: End, ending: Ending, turn: TurnWatch) -> End:
    meta = as_dict(ending.result.get("_meta"))
    outcome, finish = meta.get("codebuddy.ai/outcome"), as_str(meta.get("codebuddy.ai/finishReason"))
    if was_denied(ending.result):
        return End(retire=turn.a_subagent_asked)  # After a subagent's, it would go on outside any turn.
    if turn.block:
        return End(TurnError("model", turn.block), stop_reason="blocked")
    if report := as_str(meta.get("codebuddy.ai/errorMessage")):
        return _reported(report, ending)
    if turn.cannot_compact:
        return End(stop_reason="context_limit")
    if end.cancelled:
        return _cancelled_unasked(finish, ending, turn)
    if end.stop_reason == "end" and finish in _UNFINISHED:
        return End(stop_reason=_UNFINISHED[finish])
    if outcome == "SUCCESS" and not (finish or "userMessageId" in ending.result or ending.is_command):
        # It has queued the prompt. If the process stayed, it would run that later, outside any turn.
        return End(TurnError("model", _BUSY), retire=True)
    return end


def _reported(report: str, ending: Ending) -> End:
    """A failed model call, which it gives as a refusal."""
    data = as_dict(as_dict(parse_frame(report)).get("data"))
    failure = ending.failure(as_str(data.get("message")) or as_str(data.get("details")) or report)
    if status := as_int(data.get("statusCode")):
        return End(TurnError(kind_of_status(status), failure.message))
    return End(failure, stop_reason="turn_limit" if _TURN_LIMIT.search(failure.message) else None)


def _cancelled_unasked(finish: str, ending: Ending, turn: TurnWatch) -> End:
    """CodeBuddy 2.163 says "cancelled" after an empty reply, a compaction or an earlier interrupt, too."""
    if turn.trouble:
        return End(TurnError("model", f"CodeBuddy gave up calling the model again ({turn.trouble})"))
    if finish in _UNFINISHED:
        return End(stop_reason=_UNFINISHED[finish])
    if finish == "stop" and turn.last_call_gave_a_reply and ending.spoke_last:
        return End(stop_reason="end")
    if finish == "stop" and not turn.has_output:
        return End(stop_reason="empty")
    return End(TurnError("model", "CodeBuddy gave the turn up, and named no cause"))
