"""Text to JSON values, whatever the text holds."""

import json
import math
import re
from typing import Any


def _float_or_digits(text: str) -> float | str:
    """Infinity could not be written as JSON again."""
    return value if math.isfinite(value := float(text)) else text


def _int_or_digits(text: str) -> int | str:
    """Python neither reads nor prints an integer of thousands of digits."""
    try:
        return int(text)
    except ValueError:
        return text


_RULES: dict[str, Any] = {"strict": False, "parse_constant": lambda _: None, "parse_float": _float_or_digits}
_scan = json.JSONDecoder(**_RULES).scan_once  # type: ignore[attr-defined]  # What `raw_decode` wraps, at some cost.
_raw_decode_slowly = json.JSONDecoder(**_RULES, parse_int=_int_or_digits).raw_decode

# From the first backslash of a run, past the escaped ones. Whole pairs are matched too, so that the group takes
# only what is really alone.
_SURROGATE = re.compile(
    rb"\\(?<!\\\\)(?:\\\\)*+u(?:d[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|(d[89a-f][\da-f]{2}))", re.IGNORECASE
)
_STRING_OR_BRACKET = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|([\[{])|([\]}])')
_KEPT_DEPTH = 100


class Noise(str):
    """Output that is not JSON."""

    __slots__ = ()


def repaired_text(data: bytearray, errors: str = "replace") -> str:
    """Replaces escapes of lone surrogates, which decode to a `str` that cannot be printed or stored.

    That is done inside `data`: `re.sub` would keep an object for each match, many times the frame's size in all.
    """
    if b"\\ud" in data or b"\\uD" in data:
        for match in _SURROGATE.finditer(data):
            if match.lastindex:
                data[match.start(1) : match.end(1)] = b"fffd"
    return data.decode(errors=errors)


def decode_all(texts: list[str]) -> list[Any]:
    """One value or `Noise` for each text that is not blank."""
    values: list[Any] = []
    for text in texts:
        try:
            value, end = _scan(text, 0)
            if end == len(text):
                values.append(value)
                continue
        except (ValueError, RecursionError, StopIteration):
            pass
        if trimmed := text.strip(" \t\r\n\ufeff"):
            values.append(_decode_untidy(trimmed))
    return values


def _decode_untidy(text: str) -> Any:
    try:
        try:
            value, end = _raw_decode_slowly(text)
        except RecursionError:
            text = _without_deep_nesting(text)
            value, end = _raw_decode_slowly(text)
    except (ValueError, RecursionError):
        return Noise(text)
    return value if end == len(text) and value != text else Noise(text)  # Digits alone are no frame.


def _without_deep_nesting(text: str) -> str:
    """Puts null for what is nested too deeply to parse: the frame around it may be one that needs an answer."""
    kept, start, depth = [], 0, 0
    for match in _STRING_OR_BRACKET.finditer(text):
        if match[1]:
            depth += 1
            if depth == _KEPT_DEPTH:
                kept.append(text[start : match.start()] + "null")
        elif match[2]:
            if depth == _KEPT_DEPTH:
                start = match.end()
            depth -= 1
    return "".join([*kept, text[start:]]) if depth < _KEPT_DEPTH else text


def parse_frame(text: str) -> Any:
    """Decodes JSON that came by another way than the CLI's stdout, with the same repairs. `None` if it is not JSON."""
    if "\\ud" in text or "\\uD" in text:
        text = repaired_text(bytearray(text, "utf-8", "surrogatepass"), "surrogatepass")
    values = decode_all([text])
    return values[0] if values and not isinstance(values[0], Noise) else None
