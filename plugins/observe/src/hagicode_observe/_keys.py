"""Keys by name."""

import re

from hagicode import InvalidOption

_CURSOR = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_NAMED = {
    "enter": "\r",
    "escape": "\x1b",
    "esc": "\x1b",
    "tab": "\t",
    "shift-tab": "\x1b[Z",
    "space": " ",
    "backspace": "\x7f",
    "delete": "\x1b[3~",
    "page-up": "\x1b[5~",
    "page-down": "\x1b[6~",
}


def encode_key(key: str, *, application_mode: bool) -> str:
    name = key.lower().replace("+", "-")
    if len(key) == 1:
        return key
    if name in _NAMED:
        return _NAMED[name]
    if name in _CURSOR:
        return f"\x1b{'O' if application_mode else '['}{_CURSOR[name]}"
    if re.fullmatch(r"ctrl-[a-z]", name):
        return chr(ord(name[-1]) & 0x1F)
    raise InvalidOption(
        f"There is no key {key!r}. Give one character, ctrl-LETTER or one of {', '.join([*_NAMED, *_CURSOR])}; "
        "text goes to `write`."
    )
