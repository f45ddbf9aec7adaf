"""What Hermes's tools want to do. For its own tools it sends a title and prose, and no input."""

import re

import attrs

from hagicode import FileChange
from hagicode.plugin import as_dict, as_str, parse_frame
from hagicode_acp import Tool

# With several addresses, a count follows the first.
_WITH_ADDRESS = re.compile(r"(?:extract|navigate): (https?://\S+)")


def corrected_tool(tool: Tool) -> Tool:
    if tool.kind == "execute" and tool.name.startswith("terminal: "):
        return attrs.evolve(tool, name="terminal", input=tool.input or {"command": tool.output.removeprefix("$ ")})
    if tool.kind == "execute" and "command" in tool.input:
        return attrs.evolve(tool, name="terminal")
    if tool.kind == "edit" and "arguments" in tool.input:  # A request to edit.
        input = as_dict(tool.input["arguments"])
        # For a patch in its own format, the path is a summary of the files and not all of them.
        paths = () if input.get("mode") == "patch" else tool.paths
        return attrs.evolve(tool, name=as_str(tool.input.get("tool")), input=input, paths=paths)
    name = tool.name.partition(": ")[0]
    changes = [FileChange(path) for path in tool.paths] if name.startswith(("write", "patch")) else None
    # The last update of its file tools is never sent.
    return attrs.evolve(tool, name=name, ends_silently=True, changes=changes, url=_address(tool))


def _address(tool: Tool) -> str | None:
    if titled := tool.uses_network and _WITH_ADDRESS.fullmatch(tool.name):
        return titled[1]
    image = as_str(as_dict(parse_frame(tool.output)).get("image_url")) if tool.name.startswith("analyze image") else ""
    return image if image.startswith(("http://", "https://")) else None
