"""The settings of the bundled extension, _bridge.js, and what we know of it in a process."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from hagicode import InvalidOption, McpServer, Unsupported
from hagicode.plugin import Frame, HostTool, Prompt
from hagicode_pi._extension import Entry
from hagicode_pi._options import PiOptions
from hagicode_pi._rpc.mapper import RpcMapper

COMMAND = "hagicode-bridge"
QUESTION_TOOL = "ask_user_question"
SPARE_PREFIX = "hagicode_"


class _Entries(list[Entry]):
    def __deepcopy__(self, memo: object) -> "_Entries":
        return self  # Fixed at launch, and the caller's functions may hold anything.


class BridgeState(RpcMapper):
    """The part of a Pi process's state that the SDK works with."""

    options: PiOptions

    def __init__(self, options: PiOptions) -> None:
        super().__init__(options)
        self.entries = _Entries(entries_of(options))
        self.greeting: Frame | None = None
        self.queue: Frame = {}  # Pi's latest queue_update.
        self.results: dict[str, Frame] = {}  # Of the calls into the bridge that somebody waits for.


def wire_text(prompt: Prompt) -> str:
    """Pi expands commands, skills and templates only at the very start. The bridge's command is never a prompt's."""
    is_command = prompt.interpret and not prompt.text.startswith(f"/{COMMAND}")
    return f" {prompt.text}" if prompt.text.startswith("/") and not is_command else prompt.text


def entries_of(options: PiOptions) -> list[Entry]:
    """Everything that Pi may ask Python to run. The bridge names each by its position."""
    entries = [_host_tool(cast(HostTool, tool)) for tool in options.tools]
    entries += [entry for extension in options.extensions for entry in extension._entries]
    taken = {("tool", QUESTION_TOOL), ("command", COMMAND)}
    for entry in entries:
        if entry.kind in ("tool", "command", "ui") and (entry.kind, entry.name) in taken:
            raise InvalidOption(f"The {entry.kind} name {entry.name!r} is used twice. Rename or remove one.")
        taken.add((entry.kind, entry.name))
    return entries


def _host_tool(tool: HostTool) -> Entry:
    async def run(input: Frame, pi: object) -> Frame:
        output, is_error = await tool.call(input)
        return {"content": output, "isError": is_error}

    return Entry("tool", tool.name, run, {"description": tool.description, "parameters": tool.schema})


def bridge_source(options: PiOptions, entries: list[Entry]) -> str:
    config = {
        "mark": RpcMapper.mark,
        "command": COMMAND,
        "questionTool": QUESTION_TOOL,
        "asksAlways": options.ask_always,
        "sparePrefix": SPARE_PREFIX,
        "entries": [{"kind": entry.kind, "name": entry.name, **entry.details} for entry in entries],
        "mcpServers": {name: _mcp_server(name, server) for name, server in options.mcp_servers.items()},
    }
    return f"const config = JSON.parse({json.dumps(json.dumps(config))});\n{_script()}"


@functools.cache
def _script() -> str:
    return Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


def _mcp_server(name: str, server: McpServer) -> dict[str, Any]:
    if server.type == "sse":
        raise Unsupported(f"Pi does not speak SSE, which the MCP server {name!r} needs. Use its HTTP endpoint.")
    exposed = {"exposure": "direct"}  # Otherwise only Pi's script tool can reach the server.
    if server.url:
        return {"url": server.url, "headers": _literal(server.headers), **exposed}
    return {"command": server.command, "args": server.args, "env": _literal(server.env), **exposed}


def _literal(values: Mapping[str, str]) -> dict[str, str]:
    """Pi would expand $NAME, and run a value that starts with an exclamation mark."""
    return {name: value.replace("$", "$$").replace("!", "$!") for name, value in values.items()}
