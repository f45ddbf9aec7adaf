"""Reads the parts of a frame."""

import re
from typing import Any

from hagicode import TurnError, Usage
from hagicode.plugin import Frame, StopReason, as_dict, as_float, as_int, as_str, kind_of_status

_STATUS = re.compile(r"(?:^|API error \(|status code:? )([45]\d\d)\b")
_NO_LOGIN = re.compile(r"no api key|authentication failed|/login", re.IGNORECASE)
# Both CLIs count a filtered reply as an error. The API's own reason is in a field, or else ends their message.
_FILTERED = re.compile(
    r"(?:^|finish.reason: |incomplete[.:] ?|stopped with: )"
    r"(?:content_filter(?:ed)?|refusal|sensitive|guardrail_intervened"
    r"|(?:image_)?(?:safety|prohibited_content|recitation)|blocklist|spii)\b",
    re.IGNORECASE,
)
_ANCHOR_CHARACTERS = 200


def usage_of(holder: Frame) -> list[Usage]:
    if not (usage := as_dict(holder.get("usage"))):
        return []
    return [
        Usage(
            input_tokens=as_int(usage.get("input")),
            output_tokens=as_int(usage.get("output")),
            cache_read_tokens=as_int(usage.get("cacheRead")),
            cache_write_tokens=as_int(usage.get("cacheWrite")),
            cost=as_float(as_dict(usage.get("cost")).get("total")) or None,  # A model without prices costs 0.
        )
    ]


def status_in(message: str) -> int | None:
    found = _STATUS.search(message)
    return int(found[1]) if found else None


def model_error(message: Any, status: Any = None) -> TurnError:
    text = as_str(message) or "The model's call failed"
    code = as_int(status) or status_in(text)
    return TurnError("auth" if code is None and _NO_LOGIN.search(text) else kind_of_status(code), text)


def stop_reason_of(reply: Frame) -> StopReason | None:
    match reply.get("stopReason"):
        case "stop" | "toolUse":
            return "end"
        case "length":
            return "token_limit"
    signs = reply.get("rawStopReason"), as_dict(reply.get("stopDetails")).get("type"), reply.get("errorMessage")
    return "refusal" if any(_FILTERED.search(as_str(sign)) for sign in signs) else None


def added_output(before: str, now: str) -> str:
    """What is new in a tool's output so far. A long one has lost its beginning."""
    if now.startswith(before):
        return now[len(before) :]
    anchor = before[-_ANCHOR_CHARACTERS:]
    return now.rpartition(anchor)[2]
