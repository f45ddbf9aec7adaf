"""Serves host tools over MCP, in the host's own process, to whoever knows this session's token."""

import contextlib
import hmac
import logging
import secrets
import sys
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, cast

import anyio
from anyio.abc import SocketAttribute, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from hagicode import McpServer
from hagicode.plugin import HOST_SERVER, HostTool

log = logging.getLogger("hagicode.tools")

_MAX_MESSAGE_BYTES = 64 * 1024 * 1024
_TOKEN_SECONDS = 10
_HUNG_UP = (anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError, anyio.ClosedResourceError)


class _Lines:
    """A socket as the text file that the SDK's stdio transport reads and writes."""

    def __init__(self, stream: SocketStream) -> None:
        self._stream, self._buffered = stream, BufferedByteReceiveStream(stream)

    async def read_line(self, limit: int) -> bytes | None:
        try:
            return await self._buffered.receive_until(b"\n", limit)
        except _HUNG_UP:
            return None

    async def __aiter__(self) -> AsyncIterator[str]:
        while (line := await self.read_line(_MAX_MESSAGE_BYTES)) is not None:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        with contextlib.suppress(*_HUNG_UP):
            await self._stream.send(text.encode())

    async def flush(self) -> None:
        """Nothing is buffered."""


def _mcp_server(tools: Sequence[HostTool]) -> Server[Any]:
    by_name = {tool.name: tool for tool in tools}

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        listed = [types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema) for tool in tools]
        return types.ListToolsResult(tools=listed)

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        tool = by_name.get(params.name)
        text, failed = await tool.call(params.arguments or {}) if tool else (f"There is no tool {params.name}.", True)
        content = types.TextContent(type="text", text=text.encode(errors="replace").decode())
        return types.CallToolResult(content=[content], is_error=failed)

    return Server(HOST_SERVER, version="1", on_list_tools=list_tools, on_call_tool=call_tool)


@contextlib.asynccontextmanager
async def serve(tools: Sequence[HostTool]) -> AsyncIterator[McpServer]:
    """Every CLI can start a stdio server, so it gets a relay to this listener."""
    token, server = secrets.token_hex(32), _mcp_server(tools)

    async def talk(stream: SocketStream) -> None:
        async with stream:
            lines, shown = _Lines(stream), None
            with anyio.move_on_after(_TOKEN_SECONDS):
                shown = await lines.read_line(2 * len(token))
            if not hmac.compare_digest(shown or b"", token.encode()):
                return
            file = cast("anyio.AsyncFile[str]", lines)
            try:
                async with stdio_server(file, file) as (reading, writing):
                    await server.run(reading, writing, server.create_initialization_options())
            except Exception:
                log.exception("The connection to the CLI's MCP client failed")

    async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener, anyio.create_task_group() as tasks:
        tasks.start_soon(listener.serve, talk)
        port = listener.extra(SocketAttribute.local_port)
        relay = ["-I", "-S", str(Path(__file__).with_name("_relay.py")), f"127.0.0.1:{port}"]
        yield McpServer(command=sys.executable, args=relay, env={"HAGICODE_TOOLS_TOKEN": token}, ports=[port])
        tasks.cancel_scope.cancel()
