"""Find an executable, run a command, or contain a process that was started elsewhere."""

from hagicode._process.command import CommandResult, read_version, run_command
from hagicode._process.containment import Containment
from hagicode._process.discovery import find_executable, install_folder
from hagicode._process.environment import resolve_environment
from hagicode._process.ownership import reap_orphans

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
