"""Makes Hermes ask about the commands that it deems dangerous. By default, a model approves them."""

import json
import os
from pathlib import Path

from hagicode.plugin import Command
from hagicode_hermes._options import HermesOptions

_VARIABLE = "HERMES_MANAGED_DIR"
_SYSTEM_FOLDER = "/etc/hermes"


def asking_setup(options: HermesOptions, scratch: Path) -> Command:
    """Only managed settings beat the user's, and there is one folder of them. An administrator's stays in place."""
    if not options.must_ask:
        return Command()
    env: dict[str, str | None] = {"HERMES_YOLO_MODE": None}
    inherited = os.environ.get(_VARIABLE) if options.inherit_env else None
    if options.env.get(_VARIABLE, inherited) or os.path.isdir(_SYSTEM_FOLDER):
        return Command(env=env)
    config: dict[str, object] = {"approvals": {"mode": "manual"}}
    if options.ask_always:
        config["command_allowlist"] = []
    files = {"managed/config.yaml": json.dumps(config), "managed/.env": "HERMES_YOLO_MODE=0\n"}
    return Command(env={**env, _VARIABLE: str(scratch / "managed")}, files=files)
