"""Why CodeBuddy asks. Its requests do not say."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from hagicode.plugin import as_str
from hagicode_acp import Tool

_ALIASES = {
    "Write": "edit",
    "MultiEdit": "edit write",
    "NotebookEdit": "edit",
    "Glob": "read",
    "Grep": "read",
    "WebSearch": "read",
    "Monitor": "bash",
}


def asked_by(tool: Tool, ask_rules: list[str], workdir: Path, *, ask_always: bool) -> Literal["cli", "user", "host"]:
    """In doubt it is the user's rule, which costs only a question."""
    if any(_may_cover(rule.lower(), tool, workdir) for rule in ask_rules):
        return "user"
    return "host" if ask_always and _reads_inside(tool, workdir) else "cli"


def _may_cover(rule: str, tool: Tool, workdir: Path) -> bool:
    subject, _, pattern = rule.removesuffix(")").partition("(")
    if subject.startswith("mcp__"):
        return fnmatchcase(re.sub(r"[.-]", "_", tool.name.lower()), re.sub(r"[.-]", "_", subject) + "*")
    if subject not in (tool.name.lower(), *_ALIASES.get(tool.name, "").split()):
        return False
    if re.search(r"[{(\[!\\]", pattern):  # More than `fnmatch` knows.
        return True
    if tool.kind == "execute":
        return re.split(r":?\*|\?", pattern)[0].strip() in as_str(tool.input.get("command")).lower()
    glob = "*" + re.sub(r"^[~./]*/", "", pattern.replace("**/", "*").replace("/**", "*"))
    paths = [os.path.normpath(workdir / path).replace("\\", "/").lower() for path in tool.paths]
    return not pattern or not paths or any(fnmatchcase(path, glob) for path in paths)


def _reads_inside(tool: Tool, workdir: Path) -> bool:
    if tool.name not in ("Read", "Glob", "Grep") or not tool.paths:
        return tool.name == "TaskOutput"
    pattern = as_str(tool.input.get("pattern")) if tool.name == "Glob" else ""
    if ".." in pattern or any("\0" in path or path.startswith("~") for path in (*tool.paths, pattern)):
        return False
    places = [workdir / path / pattern for path in tool.paths]
    # `link/..` is another place once it is normalized.
    readings = [os.path.realpath(reading) for place in places for reading in (place, os.path.normpath(place))]
    return all(Path(reading).is_relative_to(workdir) for reading in readings)
