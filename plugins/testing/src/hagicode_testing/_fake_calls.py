"""Gives a scripted call the shape that a real provider would give it, going by the agents' usual tool names."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from hagicode import FileChange, Options, PermissionRequest, ToolCall
from hagicode.plugin import HOST_SERVER, Action, change_by_replacing, change_by_writing, mcp_origin

# In lower case and without separators, so that `ReadFile` and `read_file` are one name.
_NAMES = {
    "run": "bash shell powershell exec execute execcommand shellcommand runshellcommand terminal",
    "read": "read readfile readmanyfiles readmediafile view viewimage notebookread",
    "search": "grep rg glob find ls list listdir listdirectory grepsearch searchfiles searchfilecontent",
    "edit": "edit multiedit notebookedit editfile replace strreplace strreplacefile write writefile create "
    "patch applypatch",
    "fetch": "webfetch fetch fetchurl",
    "web search": "websearch searchweb googlewebsearch",
}
_SORTS = {name: sort for sort, names in _NAMES.items() for name in names.split()}
_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "notebook_path", "dir_path", "paths")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$", re.MULTILINE)


def _text(input: Mapping[str, Any], *keys: str) -> str | None:
    return next((input[key] for key in keys if isinstance(input.get(key), str)), None)


def _paths(input: Mapping[str, Any]) -> tuple[str, ...]:
    values = [input[key] for key in _PATH_KEYS if key in input]
    found = [path for value in values for path in (value if isinstance(value, list | tuple) else [value])]
    return tuple(os.fspath(path) for path in found if isinstance(path, str | Path))


def _command(input: Mapping[str, Any]) -> str | None:
    command = input.get("command", input.get("cmd"))
    return shlex.join(map(str, command)) if isinstance(command, list | tuple) else _text(input, "command", "cmd")


def _changes(input: Mapping[str, Any], folder: Path) -> tuple[FileChange, ...]:
    paths = _paths(input)
    if len(paths) != 1:
        patch = _text(input, "patch", "patchText", "input") or ""
        return tuple(map(FileChange, paths or _PATCHED_FILE.findall(patch)))
    if (content := _text(input, "content", "file_text")) is not None:
        return (change_by_writing(folder, paths[0], content),)
    pairs = [
        (old, _text(edit, "new_string", "newString", "new_str", "newText") or "")
        for edit in input.get("edits") or [input]
        if isinstance(edit, Mapping) and (old := _text(edit, "old_string", "oldString", "old_str", "oldText"))
    ]
    everywhere = bool(input.get("replace_all") or input.get("replaceAll"))
    return (change_by_replacing(folder, paths[0], pairs, everywhere=everywhere),)


def _call(id: str, tool: str, input: dict[str, Any], folder: Path) -> ToolCall:
    paths, call = _paths(input), ToolCall(id, tool, "other", input)
    guess = "edit" if input.keys() & {"path", "file_path"} else "run" if "command" in input else None
    match _SORTS.get(re.sub("[-_]", "", tool.lower()), guess):
        case "run":
            cwd = _text(input, "workdir", "cwd", "dir_path", "directory")
            return attrs.evolve(call, kind="execute", command=_command(input), cwd=cwd)
        case "read":
            return attrs.evolve(call, kind="read", paths=paths)
        case "search":
            return attrs.evolve(call, kind="search", paths=paths or (str(folder),))
        case "edit":
            changes = _changes(input, folder)
            return attrs.evolve(call, kind="edit", paths=tuple(change.path for change in changes), changes=changes)
        case "fetch":
            return attrs.evolve(call, url=_text(input, "url"), uses_network=True)
        case "web search":
            return attrs.evolve(call, kind="search", uses_network=True)
    return call


def _origin(tool: str, options: Options) -> tuple[str | None, str | None]:
    if tool in (getattr(function, "name", None) for function in options.tools):
        return HOST_SERVER, tool
    named = re.match(r"mcp__(.+?)__.", tool)
    return mcp_origin(tool, options, servers=[named[1]] if named else ())


def shaped(id: str, tool: str, input: Mapping[str, Any], options: Options) -> tuple[ToolCall, PermissionRequest]:
    server, mcp_tool = _origin(tool, options)
    is_mcp = server or tool.startswith("mcp__")
    call = ToolCall(id, tool, "other", dict(input)) if is_mcp else _call(id, tool, dict(input), options.workdir)
    shared = {name: getattr(call, name) for name in ("command", "cwd", "url", "uses_network", "changes")}
    return call, PermissionRequest(
        id, id, tool, call.kind, call.input, call.paths, mcp_server=server, mcp_tool=mcp_tool, **shared
    )


def action_of(request: PermissionRequest) -> Action | None:
    if request.mcp_server or request.uses_network:
        return "mcp" if request.mcp_server else "fetch"
    by_kind: dict[str, Action] = {"execute": "run", "edit": "edit", "read": "read", "search": "read"}
    return by_kind.get(request.kind)


def reads_inside(request: PermissionRequest, folder: Path) -> bool:
    targets = [Path(os.path.realpath(folder / os.path.expanduser(path))) for path in request.paths]
    return action_of(request) == "read" and bool(targets) and all(path.is_relative_to(folder) for path in targets)
