"""Reads the error objects of Codex's turns."""

import re
from typing import Any

from hagicode import Notice, TurnError
from hagicode.plugin import ErrorKind, as_dict, as_int, as_str, kind_of_status

_RATE_LIMIT = re.compile(r"(usage|rate|spend)LimitExceeded$", re.IGNORECASE)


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


def failure_of(error: dict[str, Any]) -> TurnError:
    message = _message(error)
    kind: ErrorKind = kind_of_status(_status(error))
    if _RATE_LIMIT.search(as_str(error.get("codexErrorInfo"))):
        kind = "rate_limit"
    elif message.startswith("Missing environment variable"):  # The one that the config names for the key.
        kind = "auth"
    return TurnError(kind, message)
