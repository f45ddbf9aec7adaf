"""An MCP server on stdio with one tool, `echo`. It runs as a script, on the standard library alone."""

import json
import sys
from typing import Any

_TOOL = {
    "name": "echo",
    "description": "Repeats the text.",
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
}


def _respond(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "echo", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        return {"result": {"tools": [_TOOL]}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": f"echoed-{params['arguments']['text']}"}]}}
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for line in sys.stdin:
        if "id" in (request := json.loads(line)) and "method" in request:
            response = _respond(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)
