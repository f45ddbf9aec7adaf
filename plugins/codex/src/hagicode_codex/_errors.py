"""Reads the error objects of Codex's turns."""

import re
from typing import Any

from hagicode import Notice, TurnError
from hagicode.plugin import End, ErrorKind, StopReason, as_dict, as_dicts, as_int, as_str, kind_of_status

_RATE_LIMIT = re.compile(r"(usage|rate|spend)LimitExceeded$", re.IGNORECASE)
_INCOMPLETE = re.compile(r"Incomplete response returned, reason: (\w+)")  # These have no code of their own.
_STOP_REASONS: dict[str, StopReason] = {
    "max_output_tokens": "token_limit",
    "content_filter": "refusal",
    "bioPolicy": "refusal",
    "cyberPolicy": "refusal",
    "misalignmentPolicyViolation": "refusal",
    "contextWindowExceeded": "context_limit",
    "inferenceHookDenied": "blocked",
    "sessionBudgetExceeded": "budget",
}
_HOOKS_BEFORE_THE_MODEL = ("sessionStart", "userPromptSubmit", "preModelRequest")


def _status(error: dict[str, Any]) -> int | None:
    info = error.get("codexErrorInfo")
    if info == "unauthorized":
        return 401
    return next((as_int(as_dict(detail).get("httpStatusCode")) for detail in as_dict(info).values()), None)


def _message(error: dict[str, Any]) -> str:
    parts = (as_str(error.get("message")), as_str(error.get("additionalDetails")))
    return ": ".join(filter(None, parts)) or "Codex gave no reason"


def retry_of(error: dict[str, Any]) -> Notice:
    return Notice("retry", _message(error), status=_status(error))


def stop_reason_of(error: dict[str, Any]) -> StopReason | None:
    incomplete = _INCOMPLETE.search(_message(error))
    return _STOP_REASONS.get(incomplete[1] if incomplete else as_str(error.get("codexErrorInfo")))


def block_of(hook: dict[str, Any]) -> End | None:
    """Codex calls a turn completed even if a hook kept it from the model."""
    if hook.get("eventName") not in _HOOKS_BEFORE_THE_MODEL or hook.get("status") not in ("blocked", "stopped"):
        return None
    words = (as_str(entry.get("text")) for entry in as_dicts(hook.get("entries")) if entry.get("kind") != "context")
    message = ": ".join(filter(None, ("A hook blocked the prompt", *words)))
    return End(TurnError("model", message), stop_reason="blocked")


def failure_of(error: dict[str, Any]) -> End:
    message = _message(error)
    kind: ErrorKind = kind_of_status(_status(error))
    if _RATE_LIMIT.search(as_str(error.get("codexErrorInfo"))):
        kind = "rate_limit"
    elif message.startswith("Missing environment variable"):  # The one that the config names for the key.
        kind = "auth"
    return End(TurnError(kind, message), stop_reason=stop_reason_of(error))
