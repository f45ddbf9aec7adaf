"""What each of the CLI's tools does, in the shape that every provider gives."""

import os
from typing import Any

from hagicode import FileChange
from hagicode.plugin import Frame, ToolKind, as_dict, as_dicts, as_str, change_by_replacing, change_by_writing
from hagicode_claude_code._state import State

_KINDS: dict[str, ToolKind] = {
    **dict.fromkeys(("Bash", "PowerShell", "Monitor"), "execute"),
    **dict.fromkeys(("Edit", "MultiEdit", "Write", "NotebookEdit"), "edit"),
    **dict.fromkeys(("Glob", "Grep", "WebSearch", "ToolSearch"), "search"),
    "Read": "read",
}


def kind_of(tool: str) -> ToolKind:
    return _KINDS.get(tool, "other")


def shape_of(tool: str, input: Frame, state: State, cwd: str) -> dict[str, Any]:
    """The fields that calls and requests share. `cwd` is where the CLI's shell stands, which file tools follow too."""
    if tool == "WebSearch":
        return {"uses_network": True}
    if tool == "WebFetch" or (tool == "Monitor" and "ws" in input):
        return {"url": as_str(input.get("url") or as_dict(input.get("ws")).get("url")) or None, "uses_network": True}
    if kind_of(tool) == "execute":
        return {"cwd": cwd}
    if tool in ("Glob", "Grep"):
        return {"paths": (_place(_searched(tool, input), cwd),)}
    if kind_of(tool) == "other" or not (named := as_str(input.get("file_path") or input.get("notebook_path"))):
        return {}
    path = _place(named, cwd)
    return {"paths": (path,), "changes": (_change(tool, input, path, state),) if kind_of(tool) == "edit" else ()}


def _place(path: str, cwd: str) -> str:
    """The CLI trims a path, and takes `..` out before it follows any link."""
    path = path.strip()
    return path if path == "~" or path.startswith("~/") else os.path.normpath(os.path.join(cwd, path))


def _searched(tool: str, input: Frame) -> str:
    """An absolute pattern overrides Glob's folder."""
    if tool != "Glob" or not os.path.isabs(folder := as_str(input.get("pattern"))):
        return as_str(input.get("path"))
    while not set("*?[{").isdisjoint(folder):
        folder = os.path.dirname(folder)
    return folder


def _change(tool: str, input: Frame, path: str, state: State) -> FileChange:
    folder = state.options.workdir
    if tool == "NotebookEdit":
        return FileChange(path)
    if tool == "Write":
        return change_by_writing(folder, path, as_str(input.get("content")))
    edits = as_dicts(input.get("edits")) or [input]
    pairs = [(as_str(edit.get("old_string")), as_str(edit.get("new_string"))) for edit in edits]
    return change_by_replacing(folder, path, pairs, everywhere=any(edit.get("replace_all") for edit in edits))
