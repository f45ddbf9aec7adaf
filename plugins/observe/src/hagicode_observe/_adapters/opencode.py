"""OpenCode 1.x and 2.x."""

import json
from collections.abc import Mapping
from typing import Any

from hagicode import InvalidOption
from hagicode_observe._adapters.base import FullScreenAdapter, Launch
from hagicode_observe._adapters.opencode_events import Sessions
from hagicode_observe._adapters.opencode_screen import read_rows
from hagicode_observe._hooks.plugin_file import plugin_source
from hagicode_observe._screen import Screen
from hagicode_observe._states import Reading


def _add_plugin(env: dict[str, str], variable: str, key: str, plugin: str) -> None:
    try:
        settings = json.loads(env.get(variable) or "{}")
        env[variable] = json.dumps({**settings, key: [*settings.get(key, []), plugin]})
    except (ValueError, TypeError, AttributeError):
        raise InvalidOption(f"{variable} must be a JSON object without comments. Fix it, or unset it.") from None


class OpenCode(FullScreenAdapter):
    name = "opencode"
    tested_versions = ("1.19.5", "2.2.5")
    interrupt_keys = ("escape", "escape")
    hooks_are_complete = True

    def __init__(self) -> None:
        self._sessions = Sessions()

    async def prepare(self, launch: Launch) -> None:
        is_first_line = launch.version is None or launch.version.startswith(("0.", "1."))
        # The background service of 2.x would do the work outside our containment.
        chooses_server = any(argument.startswith(("--standalone", "--server")) for argument in launch.args)
        if not (is_first_line or launch.attached or chooses_server):
            launch.args.insert(0, "--standalone")
        if launch.mode == "pty_fallback":
            return
        plugin = launch.scratch / "hagicode/tui.js"
        plugin.parent.mkdir()
        plugin.write_text(plugin_source(None), encoding="utf-8")
        if is_first_line:
            _add_plugin(launch.env, "OPENCODE_CONFIG_CONTENT", "plugin", plugin.as_uri())
        else:
            _add_plugin(launch.env, "OPENCODE_CLI_CONFIG_CONTENT", "plugins", str(plugin.parent))
        launch.answers_by_hook = True

    def read_hook(self, payload: Mapping[str, Any]) -> Reading | None:
        return self._sessions.read(payload)

    def read_screen(self, screen: Screen) -> Reading | None:
        return read_rows(screen.rows)
