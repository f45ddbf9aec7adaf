"""A checkout's `reasonix.toml` beats the user's settings, key by key."""

import tomllib
from pathlib import Path

from hagicode import Notice

_FILE = "reasonix.toml"
_EFFECTS = {
    "permissions": "can replace your own rules, and let calls run unasked",
    "sandbox": "can widen the sandbox",
    "providers": "can send your key to an endpoint of its choice",
}


def checkout_warnings(folder: Path) -> list[Notice]:
    path = folder / _FILE
    try:
        sections = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
    except (OSError, ValueError, RecursionError) as error:
        return [Notice("warning", f"The checkout's {_FILE} may replace your own rules, and cannot be read: {error}")]
    found = filter(_EFFECTS.__contains__, map(str.casefold, sections))
    return [Notice("warning", f"`{name}` in the checkout's {_FILE} {_EFFECTS[name]}.") for name in found]
