"""The folder outside every sandbox that holds the private homes and the records of placeholders."""

import hashlib
import os
import re
from collections.abc import Mapping


def store_of(env: Mapping[str, str]) -> str:
    state = env.get("XDG_STATE_HOME", "")
    base = state if os.path.isabs(state) else os.path.join(home_of(env), ".local", "state")
    return os.path.realpath(os.path.join(base, "hagicode", "confine"))


def home_of(env: Mapping[str, str]) -> str:
    return os.path.realpath(env.get("HOME") or os.path.expanduser("~"))


def key_of(folder: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]", "", os.path.basename(folder))[:16]
    return f"{name}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"
