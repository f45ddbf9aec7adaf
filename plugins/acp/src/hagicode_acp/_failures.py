"""Which kind of failure an agent's error is. ACP has codes for few of them, so most are read from its words."""

import re

from hagicode import TurnError
from hagicode.plugin import CallFailed, ErrorKind, as_dict, as_str, kind_of_status

_AUTH_REQUIRED = -32000
_NOT_FOUND = -32002
_INVALID_PARAMS = -32602
_MALFORMED = (-32700, -32600, -32601, _INVALID_PARAMS)

_STATUS = re.compile(r"(?i)(?:^|\b(?:http|status|code|error|failure)\W{1,3})([45]\d\d)\b")
_REFUSED = re.compile(r"(?i)authenticat|unauthori[sz]ed|credential|\bapi.?key|not logged in")
_THROTTLED = re.compile(r"(?i)rate.?limit|too many requests|quota")
_NO_SESSION = re.compile(r"(?i)(unknown|invalid|no such|no previous) session|session\b.{0,80}\bnot found")
_UNCONFIGURED = re.compile(r"(?i)\bnot? (\w+ ){0,2}configured")


def words_of(error: CallFailed) -> str:
    data = as_dict(error.data)
    details = as_str(error.data) or as_str(data.get("details")) or as_str(data.get("message"))
    return f"{error.message}: {details}" if details not in error.message else error.message


def _access_kind(error: CallFailed, words: str) -> ErrorKind | None:
    if error.code is not None and 400 <= error.code < 600:  # Gemini passes the HTTP status on as the code.
        return kind_of_status(error.code)
    if (status := _STATUS.search(words)) and (kind := kind_of_status(int(status[1]))) != "model":
        return kind
    if _THROTTLED.search(words):
        return "rate_limit"
    return "auth" if error.code == _AUTH_REQUIRED or _REFUSED.search(words) else None


def turn_error(error: CallFailed) -> TurnError:
    words = words_of(error)
    if _NO_SESSION.search(words):
        return TurnError("session_not_found", words)
    return TurnError(_access_kind(error, words) or ("protocol" if error.code in _MALFORMED else "model"), words)


def start_kind(error: CallFailed, *, resuming: bool) -> ErrorKind:
    words = words_of(error)
    if resuming and (error.code in (_NOT_FOUND, _INVALID_PARAMS) or _NO_SESSION.search(words)):
        return "session_not_found"
    return _access_kind(error, words) or ("auth" if _UNCONFIGURED.search(words) else "protocol")
