"""Find an executable, run a command, or contain a process that was started elsewhere."""

import importlib
from typing import TYPE_CHECKING

from hagicode._process.discovery import find_executable, install_folder
from hagicode._process.environment import resolve_environment

if TYPE_CHECKING:
    from hagicode._process.command import CommandResult, read_version, run_command
    from hagicode._process.containment import Containment
    from hagicode._process.ownership import reap_orphans
else:
    _ON_DEMAND = {  # Finding a program needs no event loop.
        **dict.fromkeys(("CommandResult", "read_version", "run_command"), "command"),
        "Containment": "containment",
        "reap_orphans": "ownership",
    }

    def __getattr__(name: str) -> object:
        if name not in _ON_DEMAND:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"hagicode._process.{_ON_DEMAND[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "CommandResult",
    "Containment",
    "find_executable",
    "install_folder",
    "read_version",
    "reap_orphans",
    "resolve_environment",
    "run_command",
]
