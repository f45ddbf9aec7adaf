"""What a CLI's account of a turn's end comes to. The same rules hold for every provider."""

import re

import attrs

from hagicode._contract.signals import End
from hagicode._results import StopReason, TurnError

_WORDS: dict[StopReason, str] = {
    "token_limit": "The answer was cut off at the model's token limit",
    "refusal": "The model refused to answer, or its answer was filtered",
    "context_limit": "The conversation is too long for the model",
    "turn_limit": "The agent reached its limit of model calls for one turn",
    "blocked": "A hook blocked the prompt",
    "empty": "The agent ended the turn with no text and no tool call",
    "budget": "The turn's budget is spent",
}

# Endpoints give both causes the status 400, and CLIs pass on only their words.
_TOO_LONG = re.compile(
    r"(prompt|input) is too long|maximum context length|context.(length|window).exceeded"
    r"|exceeds? the (model's |available )?context|exceeds the maximum number of tokens",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"credit balance is too low|insufficient.(balance|credit|quota)|exceeded your current quota", re.IGNORECASE
)


def judged(end: End, *, is_empty: bool = False, tells_stop_reason: bool = True) -> End:
    """`end` with an error for each stop reason but "end", and with "end" only where that is known."""
    error, reason = end.error, end.stop_reason
    if error is not None and reason in (None, "end"):
        return _read_from_words(end, error)
    if end.cancelled and error is None:
        return attrs.evolve(end, stop_reason=None)
    if reason == "end" and is_empty:
        reason = "empty"
    if reason is None or reason == "end":
        return end if tells_stop_reason else attrs.evolve(end, stop_reason=None)
    return attrs.evolve(end, error=error or TurnError("model", _WORDS.get(reason, reason)), stop_reason=reason)


def _read_from_words(end: End, error: TurnError) -> End:
    if error.kind == "model" and _NO_CREDIT.search(error.message):
        error = attrs.evolve(error, kind="rate_limit")
    is_too_long = error.kind == "model" and _TOO_LONG.search(error.message)
    return attrs.evolve(end, error=error, stop_reason="context_limit" if is_too_long else None)
