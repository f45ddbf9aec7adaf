"""Deep Agents Code, as `dcode --acp`."""

import json
import re
from pathlib import Path

import attrs

from hagicode import McpServer, ToolCall, TurnError
from hagicode.plugin import (
    Command,
    End,
    Frame,
    Install,
    Mapped,
    Provider,
    hookimpl,
    refuse_flags,
)
from hagicode_acp import AcpOptions, Ending, Quirks, Tool, handle_question, map_event, over_acp
from hagicode_deepagents._access import FOOTPRINT, ROUTING
from hagicode_deepagents._catalog import DeepAgentsCatalog
from hagicode_deepagents._ending import HeldEnding
from hagicode_deepagents._offline import offline
from hagicode_deepagents._options import DeepAgentsOptions
from hagicode_deepagents._tools import corrected_tool

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_MOST_QUESTIONS = 3


class DeepAgents(Quirks[DeepAgentsOptions]):
    command_marks = ""
    mcp_prefix = "{server}_"
    _questions = 0

    def __init__(self, options: DeepAgentsOptions) -> None:
        super().__init__(options)
        self._ending = HeldEnding(options.resume or "")

    def settings(self) -> AcpOptions:
        return attrs.evolve(self.options, mcp_servers={})  # It ignores those of the protocol.

    def tool(self, tool: Tool) -> Tool:
        return corrected_tool(tool)

    def end(self, end: End, ending: Ending) -> End:
        is_at_its_limit = end.error is not None and re.search(r"Recursion limit of \d+ reached", end.error.message)
        return attrs.evolve(end, stop_reason="turn_limit") if is_at_its_limit else end

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        return self._ending.mapped(frame, self._bound_questions(items))

    def _bound_questions(self, items: list[Mapped]) -> list[Mapped]:
        # dcode 0.1 never shows ask_user to a client. It sends the prompt again, so the model can ask for ever.
        self._questions += sum(isinstance(item, ToolCall) and item.name == "ask_user" for item in items)
        if any(isinstance(item, End) for item in items):
            self._questions = 0
        if self._questions < _MOST_QUESTIONS:
            return items
        self._questions = 0
        problem = "The model keeps calling ask_user, which dcode cannot show over ACP; put the answer in the prompt"
        return [*items, End(TurnError("model", problem), retire=True)]


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="deepagents",
        title="Deep Agents Code",
        aliases=["deepagents-acp"],
        executables=["dcode", "deepagents-code"],
        options=DeepAgentsOptions,
        capabilities={
            *("images", "stop_reason"),
            *("sessions", "history", "models"),
        },
        limits={
            "permissions": "MCP tools run unasked, and so do read_file, ls, glob and grep, which read anywhere. "
            "The model is not told why a call was denied.",
            "stop_reason": "It is read from dcode's database, and is None where that cannot be read.",
            "mcp_servers": "dcode goes on without a server that does not start, and says nothing of it.",
            "questions": "Its ask_user tool never reaches an ACP client; the third call in a turn fails the turn.",
            "interpret": "dcode has no commands over ACP.",
            "trust_project": "dcode has no switch that ignores a project's own settings.",
            "usage": "dcode reports no token counts over ACP.",
            "sessions": "A conversation that began over ACP has no title.",
            **dict.fromkeys(("fork", "export"), "It has no call for it, and keeps all conversations in one database."),
        },
        # With version 1 of the protocol's package, dcode cannot import its server.
        install=Install("pypi", ["deepagents-code==0.1.57", "agent-client-protocol<1"], "0.1.57"),
        settings_paths=[".deepagents", ".mcp.json", ".env"],
        unasked={
            "read": "every read and search",
            "mcp": "every MCP tool",
            "other": "tools for its goals and its own conversation",
        },
        never_asks=["read", "mcp"],
        catalog=DeepAgentsCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
    )
    return over_acp(provider, DeepAgents)


def _describe(server: McpServer) -> Frame:
    if server.command:
        return {"command": server.command, "args": list(server.args), "env": dict(server.env)}
    return {"type": server.type, "url": server.url, "headers": dict(server.headers)}


@hookimpl
def build_command(options: DeepAgentsOptions, scratch: Path) -> Command:
    if options.must_ask:
        refuse_flags(options.extra_args, dict.fromkeys(["--yolo", "--auto-approve", "-y"], "use `permissions`"))
    args, files = ["--acp", *([f"--agent={options.name}"] if options.name else [])], {}
    if servers := {name: _describe(server) for name, server in options.mcp_servers.items()}:
        refuse_flags(options.extra_args, dict.fromkeys(["--mcp-config", "--no-mcp"], "it would drop `mcp_servers`"))
        files["mcp.json"] = json.dumps({"mcpServers": servers})
        args += ["--mcp-config", str(scratch / "mcp.json")]
    return Command([*args, *options.extra_args], files=files)
