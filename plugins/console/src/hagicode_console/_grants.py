"""What a person has allowed for the rest of a chat. It covers what they were told, and nothing like it."""

import json
import os

import attrs

from hagicode import PermissionRequest

# Beside a command, these hold only the model's words about it, which differ from call to call.
# Codex's `reason` is not among them: it may be all that tells of a second try outside the sandbox.
_REMARKS = ("description", "justification", "intention")


@attrs.frozen
class Grant:
    words: str
    keys: frozenset[object]


def grant_for(request: PermissionRequest, folder: str) -> Grant | None:
    """`None` where the CLI says too little to tell one request from another."""
    if any("\0" in path for path in (*request.paths, request.cwd or "")):
        return None
    cwd = os.path.realpath(os.path.join(folder, request.cwd or ""))
    named = [*request.paths, *(change.path for change in request.changes)]
    files = frozenset(os.path.realpath(os.path.join(cwd, os.path.expanduser(path))) for path in named)
    origin = (request.mcp_server, request.mcp_tool, request.uses_network, request.url, request.asked_by == "user")
    deletes = any("\n+++ /dev/null" in (change.diff or "") for change in request.changes)
    if request.kind == "edit" and not (deletes or request.command or request.mcp_server or request.mcp_tool):
        words = "any edit of this file" if len(files) == 1 else "any edit of these files"
        return Grant(words, frozenset((origin, file) for file in files)) if request.paths else None
    is_command = request.kind == "execute" and not request.mcp_server
    if not (request.command if is_command else request.input or request.url or request.mcp_tool):
        return None
    input = {name: value for name, value in request.input.items() if not (is_command and name in _REMARKS)}
    call = (origin, request.tool, request.kind, request.command, cwd, files, json.dumps(input, sort_keys=True))
    return Grant("this very command" if is_command else "this very call", frozenset([call]))
