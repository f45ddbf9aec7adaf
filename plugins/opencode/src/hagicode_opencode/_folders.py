"""Names of the working folder that OpenCode mistakes for another folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from hagicode_opencode._state import State

_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_RELATIVE_TO_A_PROCESS = re.compile(r"/+(proc|dev(?!/shm/))/")


def as_line_1_reads(directory: str) -> str:
    """1.x percent-decodes each folder that it is given or has stored, unless that fails."""
    try:
        return directory if _STRAY_PERCENT.search(directory) else unquote(directory, errors="strict")
    except UnicodeDecodeError:
        return directory


def for_line_1(directory: str) -> str:
    return directory if as_line_1_reads(directory) == directory else directory.replace("%", "%25")


def is_false_alarm(state: State, paths: Sequence[str]) -> bool:
    """Whether OpenCode asks to leave the project for paths that name it through a link.

    It compares paths as text. The edit or the command itself still asks afterwards.
    """
    if not paths or state.has_path_rules or not state.turn or state.turn.stopping:
        return False
    return all(_leads_into(path, state.options.workdir) for path in paths)


def is_inside(path: str, folder: Path) -> bool:
    """After links, whether `..` is taken off the text first or not."""
    forms = (path, os.path.normpath(path))
    return _means_the_same_here(path) and all(Path(os.path.realpath(form)).is_relative_to(folder) for form in forms)


def _means_the_same_here(path: str) -> bool:
    return os.path.isabs(path) and "\0" not in path and not _RELATIVE_TO_A_PROCESS.match(os.path.normpath(path))


def _leads_into(path: str, folder: Path) -> bool:
    if not _means_the_same_here(path):
        return False
    # A link to something deeper would rename it, and so hide it from a rule such as `*.env`.
    steps = [Path(os.path.realpath(step)) for step in (Path(path), *Path(path).parents)]
    return folder in steps and steps[0].is_relative_to(folder)
