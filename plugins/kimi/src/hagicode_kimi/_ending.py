"""What the journal's account of a turn makes of the end that the protocol gave."""

import attrs

from hagicode import TurnError
from hagicode.plugin import End, Frame, StopReason, as_dict, as_int, as_str, kind_of_status

_BY_CODE: dict[str, StopReason] = {
    "provider.filtered": "refusal",
    "context.overflow": "context_limit",
    "loop.max_steps_exceeded": "turn_limit",
}
_UNSEEN = TurnError("model", "Kimi was replying to background work, and queued the prompt where it cannot be followed")


def corrected(end: End, account: Frame) -> End:
    if account.get("reason") == "blocked":
        return End(stop_reason="blocked")
    if end.stop_reason == "empty" and (account.get("reason") == "queued" or account.get("finish") == "end_turn"):
        return End(_UNSEEN, retire=True)
    if account.get("reason") == "failed":
        return end if end.error and end.error.kind != "model" else _failed(as_dict(account.get("error")))
    if account.get("finish") == "max_tokens":
        return End(stop_reason="token_limit")
    if end.error or end.stop_reason:
        return end
    return attrs.evolve(end, stop_reason="end") if account.get("finish") == "end_turn" else end


def _failed(error: Frame) -> End:
    cause = as_dict(error.get("cause"))
    root = cause if cause.get("code") == "context.overflow" else error
    details, reason = as_dict(root.get("details")), _BY_CODE.get(as_str(root.get("code")))
    if root.get("name") == "APIEmptyResponseError":
        reason = "token_limit" if details.get("finishReason") == "truncated" else reason or "empty"
    status = as_int(details.get("statusCode"))
    words = as_str(root.get("message")) or "Kimi's turn failed"
    return End(TurnError(kind_of_status(status) if status else "model", words), stop_reason=reason)
