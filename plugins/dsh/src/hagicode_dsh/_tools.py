"""What Dsh's tools want to do. It gives each the kind "other"."""

import os
from pathlib import Path

import attrs

from hagicode.plugin import Frame, ToolKind, as_dict, as_str
from hagicode_acp import Tool

# The model can add keys that a tool ignores, so only the tool's own key counts.
FILE_TOOLS: dict[str, tuple[ToolKind, str]] = {
    "read": ("read", "file_path"),
    "read_image": ("read", "file_path"),
    "write": ("edit", "file_path"),
    "edit": ("edit", "file_path"),
    "glob": ("search", "path"),
    "grep": ("search", "path"),
}


def corrected_tool(tool: Tool, asking: Frame, folder: str | None, workdir: Path) -> Tool:
    """`asking` is the gate's report of the call, if it is asked about. `folder` is `None` where it is not known."""
    if asking.get("subagent"):
        tool = attrs.evolve(tool, name=as_str(asking.get("name")), input=as_dict(asking.get("input")))
        folder = as_str(asking.get("cwd"))
    if (asked_by := asking.get("askedBy")) in ("user", "host"):
        tool = attrs.evolve(tool, asked_by=asked_by)
    if tool.name in ("bash", "pwsh"):
        chosen = as_str(tool.input.get("workdir"))
        cwd = os.path.join(folder or "", chosen) if chosen else folder or ""
        return attrs.evolve(tool, kind="execute", command=as_str(tool.input.get("command")), cwd=cwd)
    if tool.name not in FILE_TOOLS:
        return attrs.evolve(tool, uses_network=tool.name in ("web_fetch", "web_search"))
    kind, key = FILE_TOOLS[tool.name]
    path = as_str(tool.input.get(key)) or ("." if kind == "search" else "")
    if path and not os.path.isabs(path) and folder != str(workdir):
        path = os.path.join(folder, path) if folder else ""
    return attrs.evolve(tool, kind=kind, paths=(path,))
