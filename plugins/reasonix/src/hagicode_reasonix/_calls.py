"""What a call of one of Reasonix's tools wants to do, and on whose account it asks."""

import attrs

from hagicode import FileChange
from hagicode.plugin import Frame, ToolKind, as_dict, as_dicts, as_str
from hagicode_acp import Tool

_EDITS = ("write_file", "edit_file", "multi_edit", "notebook_edit", "delete_range", "delete_symbol", "move_file")
# Reasonix guesses a kind from parts of the name, so that an MCP tool `write_note` would pass for an edit.
_KINDS: dict[str, ToolKind] = {
    "bash": "execute",
    "grep": "search",
    **dict.fromkeys(("read_file", "view_image", "ls", "glob"), "read"),
    **dict.fromkeys(_EDITS, "edit"),
}


def _details(tool: Tool) -> Frame:
    """Only a request has them."""
    return as_dict(as_dict(tool.raw.get("_meta")).get("reasonix.io"))


def read_call(tool: Tool) -> Tool:
    name, input = as_str(_details(tool).get("tool")) or tool.name, tool.input
    capability = as_str(input.get("capability_id"))
    if name == "use_capability" and input.get("action") == "call" and capability.startswith("tool:"):
        name, input = capability.removeprefix("tool:"), as_dict(input.get("arguments"))
    is_fetch = name in ("web_fetch", "web_search")
    tool = attrs.evolve(tool, name=name, input=input, kind=_KINDS.get(name, "other"), uses_network=is_fetch)
    if tool.kind == "other" and not is_fetch:
        return tool
    if len({key.casefold() for key in input}) < len(input):
        # Reasonix ignores the letter case of a key, and would run `Command` where `command` is shown.
        return attrs.evolve(tool, input={"ambiguous": input}, paths=(), changes=())
    if name == "bash":
        return attrs.evolve(tool, command=as_str(input.get("command")) or None, cwd="", paths=())
    if name == "move_file":  # It may move a whole folder.
        return attrs.evolve(tool, paths=())
    path = as_str(input.get("path"))
    has_plain_diff = name in ("write_file", "edit_file") or (name == "multi_edit" and not _replaces_all(input))
    changes = [FileChange(path)] if tool.kind == "edit" and not has_plain_diff else None
    return attrs.evolve(tool, paths=tool.paths or (path,), changes=changes)


def _replaces_all(input: Frame) -> bool:
    return any(edit.get("replace_all") for edit in as_dicts(input.get("edits")))


def with_asker(tool: Tool) -> Tool:
    details = _details(tool)
    # The sandbox is the user's setting too: a rule that allows a command has not allowed it to leave.
    wanted = [value for key, value in tool.input.items() if key.casefold() == "sandbox_permissions"]
    is_leaving = details.get("kind") == "write_access" or any(value != "workspace-write" for value in wanted if value)
    is_by_rule = "Matched permission rule" in as_str(details.get("reason"))
    return attrs.evolve(tool, asked_by="user") if is_leaving or is_by_rule else tool
