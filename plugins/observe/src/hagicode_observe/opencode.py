"""OpenCode for hosts that own the terminal themselves, in tmux for instance."""

import json
import os
import shlex

import attrs

from hagicode import InvalidOption
from hagicode_observe._adapters.opencode_screen import read_rows
from hagicode_observe._screen import Emulator
from hagicode_observe._states import Reading, State

__all__ = ["LaunchSettings", "launch_settings", "screen_answer", "screen_status"]

_STEADY = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MOUSE": "1",
    "OPENCODE_DISABLE_TERMINAL_TITLE": "1",
    "OPENCODE_CLIENT": "hagicode",
    "OPENCODE_ENABLE_QUESTION_TOOL": "1",  # 1.x withholds the tool from a client that it does not know.
    "TERM": "xterm-256color",
}
_CAPTURE_COLUMNS, _CAPTURE_ROWS = 1000, 500


@attrs.frozen(kw_only=True)
class LaunchSettings:
    args: tuple[str, ...]
    env: dict[str, str]

    def shell_command(self, executable: str = "opencode") -> str:
        """One line for a POSIX shell."""
        variables = [f"{name}={shlex.quote(value)}" for name, value in self.env.items()]
        return " ".join([*variables, shlex.join([executable, *self.args])])


def launch_settings(
    major: int,
    *,
    agent: str | None = None,
    model: str | None = None,
    config: str | os.PathLike[str] | None = None,
    config_dir: str | os.PathLike[str] | None = None,
) -> LaunchSettings:
    """The arguments and variables that start OpenCode 1 or 2 with no update, mouse or title."""
    if major not in (1, 2):
        raise InvalidOption(f"OpenCode's major version is 1 or 2, not {major!r}.")
    for name in (agent, model):
        if name is not None and (not name or name.startswith("-") or not name.isprintable()):
            raise InvalidOption(f"{name!r} is not the name of an agent or a model.")
    places = {"OPENCODE_CONFIG": config, "OPENCODE_CONFIG_DIR": config_dir}
    env = {name: os.fspath(place) for name, place in places.items() if place is not None} | _STEADY
    if major == 1:
        flags = [("--agent", agent), ("--model", model)]
        return LaunchSettings(args=tuple(word for flag, name in flags if name for word in (flag, name)), env=env)
    # 2.x has no such flags, and its shared service would not see this environment.
    if chosen := {key: name for key, name in (("default_agent", agent), ("model", model)) if name}:
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps(chosen)
    return LaunchSettings(args=("--standalone",), env=env)


def screen_status(capture: str) -> Reading:
    """The state that a captured screen shows, with or without escapes. One that is not recognised is `starting`."""
    emulator = Emulator(_CAPTURE_COLUMNS, _CAPTURE_ROWS)
    for _ in emulator.feed(capture.removeprefix("\ufeff").replace("\n", "\r\n").encode(errors="replace")):
        pass
    reading = read_rows(emulator.screen().rows) or Reading(State.STARTING, confidence="low")
    return attrs.evolve(reading, detector="screen")


def screen_answer(capture: str) -> str | None:
    """The answer of the latest turn. None if that is not over, did not end well, or its answer is not there whole."""
    return screen_status(capture).answer
