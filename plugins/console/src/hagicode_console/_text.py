"""Other people's text, made safe for a terminal."""

import re

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with escapes and other control characters shown as `\\x1b` and the like. Newlines and tabs stay."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """`text` as one printable line, cut to about `limit` characters."""
    if limit is None:
        return printable(" ".join(text.split()))
    line = " ".join(text[: limit * 20].split())
    return printable(line if len(line) <= limit else f"{line[: limit - 1]}…")


def exact(text: str) -> str:
    """For what a person is to approve: every character that cannot be seen is shown escaped, except a tab."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in text)
