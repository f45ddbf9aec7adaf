"""Has a started server load guard.js, beside whatever configuration the user gives it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from hagicode.plugin import Command, Frame, as_list, parse_frame
from hagicode_opencode._options import OpenCodeOptions
from hagicode_opencode._rules import GUARD_MARK, ROUTINE_2, subagent_gates

_FILE, CONTENT = "OPENCODE_CONFIG", "OPENCODE_CONFIG_CONTENT"
# Before 1.x loads any plugin it waits for a download of its own. Without a network, npm would try for over a minute.
_IMPATIENT = {"npm_config_fetch_retries": "0", "npm_config_fetch_timeout": "15000"}


def given_environment(options: OpenCodeOptions) -> dict[str, str]:
    inherited = {**(os.environ if options.inherit_env else {}), **options.env}
    return {name: value for name, value in inherited.items() if value is not None}


def plugin_files(name: str, package: str, settings: Frame) -> dict[str, str]:
    """The bundled script `name`.js as a plugin, in the folder `name`."""
    return {
        f"{name}/index.js": Path(__file__).with_name(f"{name}.js").read_text(encoding="utf-8"),
        f"{name}/package.json": json.dumps({"name": package, "type": "module", "main": "index.js"}),
        f"{name}/settings.json": json.dumps(settings),
    }


def guard(options: OpenCodeOptions, given: Mapping[str, str], scratch: Path, secret: str) -> Command:
    """`given` is the server's environment so far, and `secret` the variable that commands must not inherit."""
    env = {name: value for name, value in _IMPATIENT.items() if name not in given and name.upper() not in given}
    settings = {
        "private": [secret, *env],
        "asks": options.must_ask,
        "always": options.ask_always,
        "gates": subagent_gates(options),
        "ungated": ["question", *(() if options.ask_always else ROUTINE_2)],
        "mark": GUARD_MARK,
    }
    address = (scratch / "guard").as_uri()
    files = plugin_files("guard", "hagicode", settings)
    if not given.get(_FILE):
        files["opencode.json"] = json.dumps({"plugin": [address]})
        env[_FILE] = str(scratch / "opencode.json")
    elif isinstance(content := parse_frame(given.get(CONTENT) or "{}"), dict):
        env[CONTENT] = json.dumps(content | {"plugin": [*as_list(content.get("plugin")), address]})
    else:
        return Command()
    return Command(env=env, files=files)
