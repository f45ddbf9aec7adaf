"""What CodeBuddy's tools want to do."""

import attrs

from hagicode import FileChange
from hagicode.plugin import ToolKind, as_dict, as_str, mcp_origin
from hagicode_acp import Tool
from hagicode_codebuddy._options import CodeBuddyOptions

# The model can add keys that a tool ignores, so only the tool's own key counts.
FILE_TOOLS: dict[str, tuple[ToolKind, str]] = {
    "Read": ("read", "file_path"),
    "LSP": ("read", "filePath"),
    "Write": ("edit", "file_path"),
    "Edit": ("edit", "file_path"),
    "MultiEdit": ("edit", "file_path"),
    "NotebookEdit": ("edit", "notebook_path"),
    "Glob": ("search", "path"),
    "Grep": ("search", "path"),
}
_ONLINE = ("WebFetch", "WebSearch", "ImageGen", "VideoGen")


def meant_tool(tool: Tool, options: CodeBuddyOptions) -> Tool:
    """For `DeferExecuteTool`, the tool that it runs."""
    if tool.name == "DeferExecuteTool":
        name, input = as_str(tool.input.get("toolName")), as_dict(tool.input.get("params"))
        server, own_name = mcp_origin(name, options)
        tool = attrs.evolve(tool, name=name, input=input, mcp_server=server, mcp_tool=own_name)
    if tool.name in FILE_TOOLS:
        kind, key = FILE_TOOLS[tool.name]
        path = as_str(tool.input.get(key)) or ("." if kind == "search" else "")
        changes = [FileChange(path)] if tool.name == "NotebookEdit" else None
        return attrs.evolve(tool, kind=kind, paths=(path,) if path else (), changes=changes)
    if tool.name in ("Bash", "PowerShell", "Monitor") and (command := as_str(tool.input.get("command"))):
        return attrs.evolve(tool, kind="execute", command=command, cwd="")
    return attrs.evolve(tool, uses_network=tool.uses_network or tool.name in (*_ONLINE, "Monitor"))
