"""Hermes's managed settings. Only they beat the user's, and there is one folder of them."""

import json
import os
from pathlib import Path

from hagicode.plugin import Command, Frame
from hagicode_hermes._options import HermesOptions

VARIABLE = "HERMES_MANAGED_DIR"
_SYSTEM_FOLDER = "/etc/hermes"


def is_managed(options: HermesOptions) -> bool:
    inherited = os.environ.get(VARIABLE) if options.inherit_env else None
    return bool(options.env.get(VARIABLE, inherited)) or os.path.isdir(_SYSTEM_FOLDER)


def managed_files(options: HermesOptions, config: Frame) -> dict[str, str]:
    """`config`, and what makes Hermes ask about the commands that it deems dangerous. By default a model approves."""
    if not options.must_ask:
        return {"config.yaml": json.dumps(config)}
    asking: Frame = {"approvals": {"mode": "manual"}, **({"command_allowlist": []} if options.ask_always else {})}
    return {"config.yaml": json.dumps(config | asking), ".env": "HERMES_YOLO_MODE=0\n"}


def asking_setup(options: HermesOptions, scratch: Path) -> Command:
    """A folder that is chosen already, an administrator's or that of `endpoint`, stays in place."""
    if not options.must_ask:
        return Command()
    env: dict[str, str | None] = {"HERMES_YOLO_MODE": None}
    if is_managed(options):
        return Command(env=env)
    files = {f"managed/{name}": content for name, content in managed_files(options, {}).items()}
    return Command(env={**env, VARIABLE: str(scratch / "managed")}, files=files)
