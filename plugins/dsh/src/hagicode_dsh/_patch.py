"""The settings that Dsh takes only as a patch of its profile."""

import json
from typing import Any

from hagicode.plugin import HOST_SERVER, Frame
from hagicode_dsh._gate import gate_entry
from hagicode_dsh._options import DshOptions

PATCH_FILE = "patch.yml"
_LONGEST_TIMER_MS = 2**31 - 1


def patch_for(options: DshOptions) -> str:
    # Else the end of a background job starts a turn of its own, whose words could reach the next one of ours.
    entries: list[Frame] = [{"id": "tool-jobs", "config": {"completionDelivery": "quiet"}}]
    if host := options.mcp_servers.get(HOST_SERVER):  # A server that is named over ACP gets 60 s for each call.
        reach: Frame = (
            {"transport": "stdio", "command": host.command, "args": list(host.args), "env": dict(host.env)}
            if host.command
            else {"transport": "streamable-http", "url": host.url, "headers": dict(host.headers)}
        )
        config = {"serverName": HOST_SERVER, "toolCallTimeoutMs": _LONGEST_TIMER_MS, "failOnStartupError": True}
        client = {"id": "hagicode-tools", "name": "@deepseek-ai/dsh-mcp-client", "config": config | reach}
        entries.append({"insert": [client]})
    return json.dumps([*entries, {"insert": [gate_entry(options)]}])


def upgrade_recording(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Release 0.1 gave no patch, and named the server of host tools over ACP."""
    arguments, patch = entries[0]["data"]["args"], f"<scratch>/{PATCH_FILE}"
    if patch not in arguments:
        arguments[2:2] = ["--patch", patch]
    for entry in entries:
        if entry["dir"] == "in" and "mcpServers" in (params := entry["data"].get("params", {})):
            params["mcpServers"] = [server for server in params["mcpServers"] if server["name"] != HOST_SERVER]
    return entries
