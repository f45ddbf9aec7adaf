"""Keeps one key out of bytes that arrive in pieces, and out of the HTTP library's logs."""

import contextlib
import json
import logging
from collections.abc import Iterator
from urllib.parse import quote

from hagicode.plugin import masked

_SHORTEST = 8  # Anything shorter is a word for a server without keys, such as "ollama", and is also ordinary text.
_LOGGERS = ("httpx", "httpcore.http11")  # They log a reply's status line and headers.


def spellings(key: str) -> list[str]:
    """The key as it stands in text, JSON or a URL, the longest first."""
    if len(key) < _SHORTEST:
        return []
    in_json = json.dumps(key)[1:-1]
    return sorted({key, in_json, in_json.replace("/", r"\/"), quote(key, safe="")}, key=len, reverse=True)


class Mask:
    """Holds back only a tail that may be the start of the key. No key has a line break, so no whole event waits."""

    def __init__(self, key: str) -> None:
        self._spellings = [spelling.encode() for spelling in spellings(key)]
        self._held = b""

    def whole(self, data: bytes) -> bytes:
        for spelling in self._spellings:
            data = data.replace(spelling, b"<secret>")
        return data

    def feed(self, data: bytes) -> bytes:
        data = self.whole(self._held + data)
        longest = len(self._spellings[0]) if self._spellings else 0
        starts = range(max(len(data) - longest, data.rfind(b"\n")) + 1, len(data))
        cut = next((at for at in starts if any(key.startswith(data[at:]) for key in self._spellings)), len(data))
        self._held = data[cut:]
        return data[:cut]

    def flush(self) -> bytes:
        held, self._held = self._held, b""
        return held


@contextlib.contextmanager
def out_of_logs(key: str) -> Iterator[None]:
    def mask(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if (clean := masked(message, spellings(key))) != message:
            record.msg, record.args = clean, ()
        return True

    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, _LOGGERS):
            logger.addFilter(mask)
            stack.callback(logger.removeFilter, mask)
        yield
