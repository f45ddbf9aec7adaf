"""Splits terminal output into text, control characters and escape sequences, across reads."""

import codecs
import re
from collections.abc import Iterator

_MAX_UNFINISHED = 64 * 1024

_TOKEN = re.compile(
    r"""
      (?P<text>[^\x00-\x1f\x7f-\x9f]+)
    | \x1b\[(?P<parameters>[0-?]*[ -/]*)(?P<command>[@-~])
    | \x1b(?P<opener>[]P_^X])(?P<string>[^\x07\x1b]*)(?:\x07|\x1b\\|(?=\x1b[^\\]))
    | (?P<unfinished>\x1b(?:\[[0-?]*[ -/]*|[]P_^X][^\x07\x1b]*\x1b?|[ -/]*))\Z
    | \x1b(?P<escape>[ -/]*[0-~])
    | (?P<control>.)
    """,
    re.VERBOSE | re.DOTALL,
)


class Scanner:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""

    def scan(self, data: bytes) -> Iterator[re.Match[str]]:
        """Each token's `lastgroup` is its kind: text, command, string, escape or control."""
        text, self._unfinished = self._unfinished + self._decoder.decode(data), ""
        for token in _TOKEN.finditer(text):
            if token.lastgroup != "unfinished":
                yield token
            elif len(token[0]) <= _MAX_UNFINISHED:
                self._unfinished = token[0]
            else:
                # An image or a clipboard: keep swallowing it, as a kind of string that nobody reads.
                self._unfinished = "\x1b_" + "\x1b" * token[0].endswith("\x1b")
