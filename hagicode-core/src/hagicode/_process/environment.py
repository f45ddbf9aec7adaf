"""The environment that a child gets."""

import functools
import os
import sys
from collections import ChainMap
from collections.abc import Mapping

from hagicode._errors import InvalidOption

_LOGIN_SHELL_SECONDS = 5
_START_OF_ENVIRONMENT = "--hagicode-environment--"


def resolve_environment(*changes: Mapping[str, str | None], inherit: bool = True) -> dict[str, str]:
    """The host's environment, or an empty one, with `changes` applied in order. A value of `None` unsets a name."""
    env = dict(_host_environment()) if inherit else {}
    for change in changes:
        for name, value in change.items():
            if not name or "=" in name or "\0" in name + (value or ""):
                raise InvalidOption(f"The environment variable {name.partition('=')[0]!r} has a bad name or value.")
            key = name.upper() if sys.platform == "win32" else name
            if value is None:
                env.pop(key, None)
            else:
                env[key] = value
    return env


def search_environment(changes: Mapping[str, str | None]) -> Mapping[str, str]:
    """The host's PATH and home are searched also for a CLI that starts from an empty environment."""
    return ChainMap(resolve_environment(changes, inherit=False), _host_environment())  # type: ignore[arg-type]


def _host_environment() -> Mapping[str, str]:
    env = os.environ
    # A macOS program started from the Finder or launchd has read none of the user's shell profile.
    if _is_macos() and "TERM" not in env:
        login = _login_environment(env.get("SHELL", "/bin/zsh"))
        folders = [*login.get("PATH", "").split(os.pathsep), *env.get("PATH", "").split(os.pathsep)]
        return {**login, **env, "PATH": os.pathsep.join(dict.fromkeys(filter(None, folders)))}
    return env


def _is_macos() -> bool:
    return sys.platform == "darwin"


@functools.cache
def _login_environment(shell: str) -> dict[str, str]:
    import subprocess  # noqa: PLC0415

    try:
        output = subprocess.run(
            [shell, "-ilc", f"printf %s {_START_OF_ENVIRONMENT}; /usr/bin/env -0"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LOGIN_SHELL_SECONDS,
            start_new_session=True,
            check=False,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}
    listing = os.fsdecode(output).partition(_START_OF_ENVIRONMENT)[2]
    return dict(entry.split("=", 1) for entry in listing.split("\0") if "=" in entry)
