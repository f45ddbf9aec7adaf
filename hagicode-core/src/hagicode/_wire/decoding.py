"""Text to JSON values, whatever the text holds."""

import json
import re
from typing import Any

_raw_decode = json.JSONDecoder(strict=False, parse_constant=lambda _: None).raw_decode

# Escaped backslashes and whole pairs are matched too, so that the group takes only what is really alone.
_SURROGATE = re.compile(r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)")
_STRING_OR_BRACKET = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|([\[{])|([\]}])')
_KEPT_DEPTH = 100


class Noise(str):
    """Output that is not JSON."""

    __slots__ = ()


def repair_surrogates(text: str) -> str:
    """Replaces escapes of lone surrogates, which decode to a `str` that cannot be printed or stored."""
    if "\\ud" in text or "\\uD" in text:
        return _SURROGATE.sub(lambda match: "\\ufffd" if match[1] else match[0], text)
    return text


def decode_all(texts: list[str]) -> list[Any]:
    """One value or `Noise` for each text that is not blank."""
    values: list[Any] = []
    for text in texts:
        try:
            value, end = _raw_decode(text)
            if end == len(text):
                values.append(value)
                continue
        except (ValueError, RecursionError):
            pass
        if trimmed := text.strip(" \t\r\n\ufeff"):
            values.append(_decode_untidy(trimmed))
    return values


def _decode_untidy(text: str) -> Any:
    try:
        try:
            value, end = _raw_decode(text)
        except RecursionError:
            text = _without_deep_nesting(text)
            value, end = _raw_decode(text)
    except (ValueError, RecursionError):
        return Noise(text)
    return value if end == len(text) else Noise(text)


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
    values = decode_all([repair_surrogates(text)])
    return values[0] if values and not isinstance(values[0], Noise) else None
