"""Kimi's own folder, with the user's settings and the sessions."""

import os
from collections.abc import Mapping
from pathlib import Path


def users_home(env: Mapping[str, str]) -> str:
    return env.get("USERPROFILE" if os.name == "nt" else "HOME") or os.path.expanduser("~")


def kimi_home(env: Mapping[str, str], cwd: Path) -> Path:
    return cwd / (env.get("KIMI_CODE_HOME") or Path(users_home(env), ".kimi-code"))
