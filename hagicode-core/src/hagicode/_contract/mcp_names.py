"""Reads the server and the tool out of the one name that a CLI gives an MCP tool."""

import re
from collections.abc import Callable, Iterable

from hagicode._contract.extras import HOST_SERVER
from hagicode._options import Options


def _plainly(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def mcp_origin(
    name: str,
    options: Options,
    prefix: str = "mcp__{server}__",
    *,
    servers: Iterable[str] = (),
    spell: Callable[[str], str] = _plainly,
) -> tuple[str | None, str | None]:
    """The server and its tool, or `None` twice. `servers` are the CLI's own, and `spell` is how it writes a name.

    Host tools run unasked, so only their exact names count: a checkout's own server may be called `hagicode_x`.
    Where another server could have given the same name, that one is taken.
    """
    for server in sorted({*options.mcp_servers, *servers} - {HOST_SERVER}, key=lambda server: (-len(server), server)):
        if (tool := name.removeprefix(prefix.format(server=spell(server)))) != name:
            return server, tool
    for tool in (getattr(function, "name", "") for function in options.tools):
        if name == prefix.format(server=HOST_SERVER) + spell(tool):
            return HOST_SERVER, tool
    return None, None
