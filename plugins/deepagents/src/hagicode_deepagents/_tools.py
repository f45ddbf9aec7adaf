"""What dcode's tools want to do. It gives no names, and no kind in a request."""

import re

import attrs

from hagicode.plugin import ToolKind, as_str
from hagicode_acp import Tool

_NAMES: dict[ToolKind, str] = {"execute": "execute", "read": "read_file"}
_FAILED = re.compile(r"\A(Error\b|Tool call ask_user .* was cancelled)|:\*\* Command failed .*\Z")


def corrected_tool(tool: Tool) -> Tool:
    kind = _kind_by_title(tool) if tool.kind == "other" else tool.kind
    edit = "write_file" if tool.name.startswith("Write") else "edit_file"
    name = edit if kind == "edit" else _NAMES.get(kind, tool.name)
    return attrs.evolve(
        tool,
        name=name,
        kind=kind,
        failed=tool.failed or bool(_FAILED.search(tool.output)),  # Every call ends as completed.
        ends_silently=name == "edit_file",
        paths=tool.paths or ((".",) if kind == "search" else ()),
        command=as_str(tool.input.get("command")) if kind == "execute" else None,
        cwd="",  # Each command starts in the session's folder, whatever else its input holds.
        uses_network=name in ("fetch_url", "web_search"),
    )


def _kind_by_title(tool: Tool) -> ToolKind:
    """A request has another id than its call, and for an edit another input too."""
    if tool.name == f"Execute: `{tool.input.get('command')}`":
        return "execute"
    return "edit" if tool.name in (f"{verb} `{tool.input.get('file_path')}`" for verb in ("Edit", "Write")) else "other"
