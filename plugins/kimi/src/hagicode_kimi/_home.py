"""Kimi's own folder, with the user's settings and the sessions."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path

from hagicode import Options
from hagicode.plugin import Frame


def users_home(env: Mapping[str, str]) -> str:
    return env.get("USERPROFILE" if os.name == "nt" else "HOME") or os.path.expanduser("~")


def kimi_home(env: Mapping[str, str], cwd: Path) -> Path:
    return cwd / (env.get("KIMI_CODE_HOME") or Path(users_home(env), ".kimi-code"))


def read_config(env: Mapping[str, str], options: Options) -> Frame:
    return tomllib.loads((kimi_home(env, options.workdir) / "config.toml").read_text(encoding="utf-8-sig"))
