"""What a call of Pi's wants to do, and whether the caller is asked about it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hagicode.plugin import (
    HOST_SERVER,
    Frame,
    Mapped,
    Send,
    as_dict,
    as_dicts,
    as_list,
    as_str,
    change_by_replacing,
    change_by_writing,
    mcp_origin,
)
from hagicode_pi._options import READ_ONLY_TOOLS, PiOptions
from hagicode_pi._turns import PiTurns

_MCP_RESOURCE_TOOLS = ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")


class PiCalls(PiTurns):
    def __init__(self, options: PiOptions) -> None:
        super().__init__(options)
        self._saved_outputs: set[str] = set()

    def shape_of(self, name: str, input: Frame, cwd: str) -> Frame:
        if name in READ_ONLY_TOOLS:
            return {"paths": self.files_named(as_str(input.get("path")) or ".", cwd, is_read=name == "read")}
        if name not in ("write", "edit"):
            return {"cwd": cwd} if self.tool_kinds.get(name) == "execute" else {}
        folder, paths = self.options.workdir, self.files_named(as_str(input.get("path")), cwd)
        if name == "write":
            changes = [change_by_writing(folder, path, as_str(input.get("content"))) for path in paths[:1]]
        else:
            edits = [edit for edit in (*as_dicts(input.get("edits")), input) if "oldText" in edit]
            pairs = [(as_str(edit["oldText"]), as_str(edit.get("newText"))) for edit in edits]
            changes = [change_by_replacing(folder, path, pairs) for path in paths[:1]]
        return {"paths": paths, "changes": tuple(changes)}

    def gate(self, id: str, call: Frame) -> list[Mapped]:
        """The bridge holds every call until it is answered. What needs no leave is answered here."""
        name, input = as_str(call.get("toolName")), as_dict(call.get("input"))
        own_name = as_str(call.get("ownName"))
        if not own_name and not self._is_a_harmless_read(name, input, call):
            server, tool = self._mcp_origin(name, input)
            return self.permission_request(id, call, [], server, {"mcp_tool": tool})
        if not self.options.ask_always:
            return [*map(Send, self.give_leave(id))]
        server = HOST_SERVER if own_name else None
        return self.permission_request(id, call, [], server, {"mcp_tool": own_name or None, "asked_by": "host"})

    def _is_a_harmless_read(self, name: str, input: Frame, call: Frame) -> bool:
        if name not in READ_ONLY_TOOLS or call.get("source") != "builtin":
            return False
        paths = self.shape_of(name, input, as_str(call.get("cwd")))["paths"]
        places = [str(self.options.workdir), *self._saved_outputs, *_skill_places(as_list(call.get("skills")))]
        return bool(paths) and all(any(_is_within(path, place) for place in places) for path in paths)

    def on_tool_execution_end(self, frame: Frame) -> list[Mapped]:
        """Pi saves a long output to a file, and tells the model to read the rest there."""
        if path := as_str(as_dict(as_dict(frame.get("result")).get("details")).get("fullOutputPath")):
            self._saved_outputs.update(self.files_named(path, self.cwd))
        return super().on_tool_execution_end(frame)

    def _mcp_origin(self, name: str, input: Frame) -> tuple[str | None, str | None]:
        if name in _MCP_RESOURCE_TOOLS and (named := as_str(input.get("server"))):
            return (None, None) if named == HOST_SERVER else (named, name)
        server, tool = mcp_origin(name, self.options, spell=_spelled)
        if server is None:  # One from Pi's own settings.
            server, tool = mcp_origin(name, self.options, servers=re.findall(r"^mcp__(.+?)__", name), spell=_spelled)
        return (None, None) if server == HOST_SERVER else (server, tool)  # Host tools are native, so it is a stranger.


def _spelled(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _skill_places(files: Iterable[object]) -> list[str]:
    """Pi lists its skills to the model, which then has to read them."""
    return [
        os.path.dirname(file) if os.path.basename(file) == "SKILL.md" else file for file in map(as_str, files) if file
    ]


def _is_within(path: str, place: str) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(place))
