"""What each of Copilot's tools does, in the shape that every provider gives."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hagicode import FileChange
from hagicode.plugin import ToolKind, as_list, as_str, change_by_replacing, change_by_writing

_KINDS: dict[str, ToolKind] = {
    **dict.fromkeys(("bash", "powershell"), "execute"),
    **dict.fromkeys(("create", "edit", "apply_patch"), "edit"),
    **dict.fromkeys(("grep", "rg", "glob", "web_search"), "search"),
    "view": "read",
}
REMOTE_SEARCHES = ("web_search", "semantic_code_search")

_FILE = re.compile(r"^\s*\*\*\* (Add|Update|Delete) File:(.*)\n?", re.MULTILINE)
_MOVE = re.compile(r"^\s*\*\*\* Move to:(.*)\n?", re.MULTILINE)


def kind_of(tool: str) -> ToolKind:
    return _KINDS.get(tool, "other")


def input_of(arguments: object) -> dict[str, Any]:
    """A patch is plain text."""
    return {"input": arguments} if isinstance(arguments, str) else arguments if isinstance(arguments, dict) else {}


def shape_of(tool: str, input: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The fields that calls and requests share. Each command starts in `folder`, whatever the one before did."""
    if tool in REMOTE_SEARCHES or tool == "web_fetch":
        return {"url": as_str(input.get("url")) or None, "uses_network": True}
    if kind_of(tool) == "search":
        given = input.get("paths") or input.get("path") or ""
        return {"paths": tuple(_place(as_str(path), folder) for path in as_list(given) or [given])}
    if tool == "apply_patch":
        changes = tuple(_patched(as_str(input.get("input")), folder))
        return {"paths": tuple(dict.fromkeys(change.path for change in changes)), "changes": changes}
    if kind_of(tool) not in ("read", "edit") or not (named := as_str(input.get("path"))):
        return {}
    path = _place(named, folder)
    if tool == "view":
        return {"paths": (path,)}
    if tool == "create":
        change = change_by_writing(folder, path, as_str(input.get("file_text")))
    else:
        change = change_by_replacing(folder, path, [(as_str(input.get("old_str")), as_str(input.get("new_str")))])
    return {"paths": (path,), "changes": (change,)}


def _place(path: str, folder: Path) -> str:
    return path if path == "~" or path.startswith("~/") else os.fspath(folder / path)


def _patched(patch: str, folder: Path) -> Iterator[FileChange]:
    parts = _FILE.split(patch)
    for action, name, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        path = _place(name.strip(), folder)
        if action == "Update":
            hunks = re.split(r"^@@.*\n", body, flags=re.MULTILINE)
            pairs = [(_side(hunk, "-"), _side(hunk, "+")) for hunk in hunks]
            yield change_by_replacing(folder, path, filter(any, pairs))
            yield from (FileChange(_place(target.strip(), folder)) for target in _MOVE.findall(body))
        else:
            yield change_by_writing(folder, path, _side(body, "+") if action == "Add" else None)


def _side(hunk: str, sign: str) -> str:
    return "".join(f"{line[1:]}\n" for line in hunk.split("\n") if line[:1] in (" ", sign))
