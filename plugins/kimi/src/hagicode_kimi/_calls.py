"""What a call of one of Kimi's tools wants to do."""

import re

import attrs

from hagicode import FileChange, PermissionRequest
from hagicode.plugin import Frame, ToolKind, as_dict, as_dicts, as_str, parse_frame, text_of
from hagicode_acp import Tool

# Kimi gives no kind for the last of these, nor in a subagent's request.
KINDS: dict[str, ToolKind] = {
    "Bash": "execute",
    "Write": "edit",
    "Edit": "edit",
    "Read": "read",
    "Grep": "read",
    "Glob": "read",
    "ReadMediaFile": "read",
}
_ASKING = "Requesting approval to "
_FILE = re.compile(r"(?:Writing|Editing|Reading media:|Reading) (.+)", re.DOTALL)
_COMMAND = re.compile(r"(?:Running|Starting background): (.+)", re.DOTALL)


def read_call(tool: Tool) -> Tool:
    tool = attrs.evolve(tool, kind=KINDS.get(tool.name, tool.kind))
    if "status" not in tool.raw and tool.output.startswith(_ASKING):
        return _of_a_subagent(tool, tool.output.removeprefix(_ASKING))
    if tool.raw.get("status") not in ("completed", "failed"):
        # Until the call ends its content is its input, as JSON that is still arriving.
        input = tool.input or as_dict(parse_frame(tool.output))
        paths = tool.paths or (as_str(input.get("path")),)
        tool = attrs.evolve(tool, input=input, paths=paths, ready=bool(input), output="")
    match tool.name, tool.input:
        case "Bash", {"command": str(command)}:
            return attrs.evolve(tool, command=command, cwd=as_str(tool.input.get("cwd")))
        case "Write", {"mode": "append", "path": str(path)}:
            return attrs.evolve(tool, changes=[FileChange(path)])
        case "FetchURL", _:
            return attrs.evolve(tool, uses_network=True)
    return tool


def _of_a_subagent(tool: Tool, words: str) -> Tool:
    """Its request is only a sentence. That cuts a command short and leaves out its folder, so no `command` is given."""
    file = _FILE.fullmatch(words) if tool.kind in ("read", "edit") else None
    paths = tool.paths or (file.groups() if file else ())
    return attrs.evolve(tool, input=tool.input or {"description": words}, paths=paths, output="")


def command_as_far_as_told(tool: Tool) -> str:
    told = _COMMAND.fullmatch(as_str(tool.input.get("description")))
    return tool.command or (told[1] if told else "")


def checked(request: PermissionRequest, asked: Frame) -> PermissionRequest:
    """A call's id is unique only within one agent, so a subagent's request can have been taken for another call's."""
    name = as_str(asked.get("title"))
    words = text_of([item.get("content") for item in as_dicts(asked.get("content"))]).removeprefix(_ASKING)
    if name == request.tool and _describes(words, request):
        return request
    unknown = attrs.evolve(request, command=None, cwd=None, paths=(), changes=(), mcp_server=None, mcp_tool=None)
    return attrs.evolve(unknown, tool=name, kind=KINDS.get(name, "other"), input={"description": words})


def _describes(words: str, request: PermissionRequest) -> bool:
    if request.command and (told := _COMMAND.fullmatch(words)):
        return told[1] == request.command or (told[1].endswith("…") and request.command.startswith(told[1][:-1]))
    if "path" in request.input and (told := _FILE.fullmatch(words)):
        return told[1] in (request.input["path"], *request.paths)
    return True
