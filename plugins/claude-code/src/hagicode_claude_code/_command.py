import json
from pathlib import Path

from hagicode import McpServer
from hagicode.plugin import HOST_SERVER, Command, Frame
from hagicode_claude_code._driver import lacks_thinking_display
from hagicode_claude_code._keys import endpoint_variables
from hagicode_claude_code._options import ClaudeCodeOptions
from hagicode_claude_code._schema import draft_7

_PROTOCOL = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--include-partial-messages", "--permission-prompt-tool", "stdio"),
    # Named, because a settings file may choose a mode that does not ask. The core applies "edits" and "allow".
    *("--permission-mode", "default"),
)
_HOST_TOOL_MILLISECONDS = 24 * 3600 * 1000  # The turn's own timeout is the limit.
_SETTING_SOURCES = {True: "user,project,local", False: "user", None: None}


def command(options: ClaudeCodeOptions, scratch: Path) -> Command:
    files = {}
    if options.system_prompt:
        files["system-prompt.txt"] = options.system_prompt
    if options.mcp_servers:
        files["mcp.json"] = json.dumps({"mcpServers": {name: _mcp(name, s) for name, s in options.mcp_servers.items()}})
    values = {
        "--model": options.model,
        "--resume": options.resume,
        "--session-id": options.session_id,
        "--effort": options.effort,
        "--thinking-display": None if options.executable in lacks_thinking_display else options.thinking_display,
        "--setting-sources": _SETTING_SOURCES[options.trust_project],
        "--append-system-prompt-file": str(scratch / "system-prompt.txt") if options.system_prompt else None,
        # A resumed conversation would otherwise keep the system prompt that it began with.
        "--system-prompt-snapshot": "off" if options.system_prompt and options.resume else None,
        "--json-schema": None if options.output_schema is None else json.dumps(draft_7(options.output_schema)),
        "--mcp-config": str(scratch / "mcp.json") if options.mcp_servers else None,
        "--tools": None if options.available_tools is None else ",".join(options.available_tools),
    }
    lists = {
        "--allowedTools": options.approved_tools,
        "--disallowedTools": options.denied_tools,
        "--add-dir": options.extra_directories,
    }
    args = [*_PROTOCOL, *(word for flag, value in values.items() if value is not None for word in (flag, value))]
    args += [f"{flag}={value}" for flag, items in lists.items() for value in items]
    env = {
        "CLAUDECODE": None,  # Set when the host itself runs under Claude Code.
        "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1",
        **endpoint_variables(options),
    }
    return Command([*args, *options.extra_args], env, files)


def _mcp(name: str, server: McpServer) -> Frame:
    limit = {"timeout": _HOST_TOOL_MILLISECONDS} if name == HOST_SERVER else {}
    if server.timeout:
        limit = {"timeout": max(round(server.timeout * 1000), 1000)}  # It ignores less than a second.
    if server.command:
        return {"type": "stdio", "command": server.command, "args": server.args, "env": server.env, **limit}
    return {"type": server.type, "url": server.url, "headers": server.headers, **limit}
