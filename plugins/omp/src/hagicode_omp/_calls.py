"""What a call of OMP's wants to do, and whether the caller is asked about it."""

import functools
import os
import re
import shlex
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
    change_by_writing,
    mcp_origin,
    parse_frame,
)
from hagicode_omp._edits import changes_of, edited_files, files_in_dialog, files_in_input
from hagicode_omp._helper import mcp_spelling
from hagicode_omp._options import OmpOptions
from hagicode_omp._reading import is_omps_own, reading_of
from hagicode_omp._turns import OmpTurns
from hagicode_pi import RpcMapper

_DEVICE = re.compile(r"xd://([\w.-]*)", re.IGNORECASE)  # Writing to one runs the tool of that name.
# Spellings that OMP rewrites, and not as Pi does.
_READ_OTHERWISE = re.compile(r"""\A(?:[\s\["':]|@(?![/~])|@?~[^/]|/+\Z)|\s\Z|[^\S ]""")
_SEARCHES = ("grep", "glob", "ast_grep")
_ONLINE = ("web_search", "github", "generate_image", "tts")
_MEMORY = ("retain", "recall", "reflect", "memory_edit", "learn")  # It outlives the conversation, maybe on a server.


class OmpCalls(OmpTurns):
    tool_kinds = {  # noqa: RUF012
        **RpcMapper.tool_kinds,
        **dict.fromkeys(("glob", "ast_grep", "web_search"), "search"),
        **dict.fromkeys(("eval", "task"), "execute"),
        "ast_edit": "edit",
    }

    def __init__(self, options: OmpOptions) -> None:
        super().__init__(options)
        self._previews: dict[str, list[Frame]] = {}
        self._preview: list[Frame] = []  # Of the call that is being announced.

    def end(self, *, retire: bool = False) -> list[Mapped]:
        self._previews = {}
        return super().end(retire=retire)

    # The shape.

    def on_tool_stream_update(self, frame: Frame) -> list[Mapped]:
        if (update := as_dict(frame.get("update"))).get("streaming") is False:
            self._previews[as_str(frame.get("toolCallId"))] = as_dicts(update.get("files"))
        return []

    def announce(self, id: str, name: str, input: object, parent_id: str | None = None) -> list[Mapped]:
        self._preview = self._previews.pop(id, [])
        return super().announce(id, name, input, parent_id)

    def shape_of(self, name: str, input: Frame, cwd: str) -> Frame:
        path = as_str(input.get("path"))
        if device := _device_in(name, input):
            inner = as_dict(parse_frame(as_str(input.get("content"))))
            shape = self.shape_of(device, inner, cwd) if device != "write" else {}
            return {"kind": self.tool_kinds.get(device, "other"), **shape, "input": _without_command(input)}
        if name == "read" or name in _SEARCHES:
            return reading_of(path or ".", functools.partial(self._files, cwd=cwd), is_search=name != "read")
        if name == "write":
            paths, content = self._written([path], cwd), as_str(input.get("content"))
            changes = tuple(change_by_writing(self.options.workdir, file, content) for file in paths[:1])
            return {"paths": paths, "changes": changes}
        if name == "edit":
            return self._edit_shape(input, files_in_input(input), self._preview, cwd)
        if name == "lsp":
            return self._lsp_shape(input, cwd)
        return self._command_shape(name, input, cwd) or {"uses_network": name in _ONLINE}

    def _files(self, path: str, cwd: str) -> tuple[str, ...]:
        path = "." if path == "/" else path
        return () if _READ_OTHERWISE.search(path) else self.files_named(path, cwd)

    def _written(self, paths: list[str], cwd: str) -> tuple[str, ...]:
        """After a colon may come a member of an archive, or a row of a database."""
        found = [() if ":" in os.path.splitdrive(path)[1] else self._files(path, cwd) for path in paths]
        return tuple(file for files in found for file in files) if all(found) else ()

    def _edit_shape(self, input: Frame, named: list[str], preview: list[Frame], cwd: str) -> Frame:
        names = edited_files(input, named, cwd)
        paths = self._written(names, cwd)
        files = [self._files(name, cwd)[0] for name in names] if paths else []
        return {"paths": paths, "changes": changes_of(input, files, preview, self.options.workdir)}

    def _lsp_shape(self, input: Frame, cwd: str) -> Frame:
        action, file = input.get("action"), as_str(input.get("file"))
        if action in ("rename", "rename_file") or (action == "code_actions" and input.get("apply")):
            return {"kind": "edit"}  # The server chooses the files.
        return reading_of(file or ".", functools.partial(self._files, cwd=cwd), is_search=True)

    def _command_shape(self, name: str, input: Frame, cwd: str) -> Frame:
        if name in ("eval", "task"):
            return {"cwd": cwd, "input": _without_command(input)}
        if name == "bash":
            command = as_str(input.get("command"))
        elif (name, input.get("op")) == ("hub", "start") or (name, input.get("action")) == ("debug", "launch"):
            program = input.get("application" if name == "hub" else "program")
            command = shlex.join(map(as_str, [program, *as_list(input.get("args"))]))
        else:
            return {}
        # A variable can change what a command runs, so whoever judges the command must see it.
        variables = [
            f"{shlex.quote(key)}={shlex.quote(as_str(value))}" for key, value in as_dict(input.get("env")).items()
        ]
        folder = as_str(input.get("cwd"))
        cwd = next(iter(self._files(folder, cwd)), folder) if folder else cwd
        return {"kind": "execute", "command": " ".join([*variables, command]), "cwd": cwd}

    # The asking.

    def gate(self, id: str, call: Frame) -> list[Mapped]:
        """The gate holds every call until it is answered. What needs no leave is answered here."""
        if call.get("rule") == "prompt":
            return self.request_for(id, call, asked_by="user")
        if call.get("rule") != "allow" and not self._is_harmless(call):
            return self.request_for(id, call)
        if self.options.ask_always:
            return self.request_for(id, call, asked_by="host")
        parent_id = as_str(call.get("parentToolCallId"))
        call_id, name = as_str(call.get("toolCallId")), as_str(call.get("toolName"))
        announced = self.announce(call_id, name, call.get("input"), parent_id) if parent_id else []
        return [*announced, *map(Send, self.give_leave(id))]

    def _is_harmless(self, call: Frame) -> bool:
        """OMP's read tier also holds whatever reads anywhere on the machine or the web."""
        name, input = as_str(call.get("toolName")), as_dict(call.get("input"))
        if call.get("isReadTier") is not True or name in (*_ONLINE, *_MEMORY, "ast_edit"):
            return False
        if name in ("write", "edit") and not _device_in(name, input):  # Only the conversation's own scratch files.
            named = files_in_dialog(call.get("details")) if name == "edit" else [as_str(input.get("path"))]
            return bool(named) and all(path.startswith("local://") for path in named)
        if name not in ("read", "lsp", *_SEARCHES) or (name != "lsp" and is_omps_own(as_str(input.get("path")))):
            return True
        paths = self.shape_of(name, input, as_str(call.get("cwd"))).get("paths", ())
        return bool(paths) and all(Path(os.path.realpath(path)).is_relative_to(self.options.workdir) for path in paths)

    def request_for(self, id: str, call: Frame, **more: object) -> list[Mapped]:
        name, input = as_str(call.get("toolName")), as_dict(call.get("input"))
        if name == "edit":
            self._previews[as_str(call.get("toolCallId"))] = preview = as_dicts(call.get("preview"))
            named = files_in_dialog(call.get("details"))
            more |= self._edit_shape(input, named, preview, as_str(call.get("cwd")))
        if "outerInput" in call:
            more["input"] = _without_command(as_dict(call["outerInput"]))
        elif device := _device_in(name, input):
            name, call = device, {**call, "toolName": device, "input": {}}
            more |= {"input": _without_command(input), "paths": (), "command": None}
        server, tool = self._mcp_origin(name, call)
        return self.permission_request(id, call, [], server, {"mcp_tool": tool, **more})

    def _mcp_origin(self, name: str, call: Frame) -> tuple[str | None, str | None]:
        if any(getattr(tool, "name", None) == name for tool in self.options.tools):
            return HOST_SERVER, name
        origin = as_str(call.get("mcpServer")) or None, as_str(call.get("mcpTool")) or None
        if origin[0] is None:
            origin = mcp_origin(name, self.options, "mcp__{server}_", spell=mcp_spelling)
        return (None, None) if origin[0] == HOST_SERVER else origin  # Host tools are native, so it is a stranger.


def _device_in(name: str, input: Frame) -> str | None:
    found = _DEVICE.fullmatch(as_str(input.get("path"))) if name == "write" else None
    return (found[1] or "xd") if found else None


def _without_command(input: Frame) -> Frame:
    """These tools ignore a stray `command`, which would otherwise pass for what they run."""
    return {key: value for key, value in input.items() if key != "command"}
