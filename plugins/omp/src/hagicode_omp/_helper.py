"""The extension package that one OMP process gets: _helper.js, and the caller's MCP servers."""

import functools
import json
import re
from pathlib import Path
from typing import Any

from hagicode.plugin import Command
from hagicode_omp._options import OmpOptions
from hagicode_pi import RpcMapper

_FOLDER = "hagicode"
_ESCAPE = "\u2060"  # WORD JOINER: invisible, and no white space to OMP.
_EXPANDED = re.compile(r"""(?:^|(?<=[\s\ufeff(\[{<"'`]))(?=@)|^(?=/)|(?<=[\s\ufeff])(?=/skill:)""")
# OMP runs a value that starts with "!", expands ${NAME}, and replaces the bare name of a variable.
_INTERPRETED = re.compile(r"^!|\$\{|^[A-Z_][A-Z0-9_]*$")


def literal(text: str) -> str:
    """`text` with its file mentions, commands and skill calls hidden from OMP."""
    return _EXPANDED.sub(_ESCAPE, text)


def mcp_prefix(server: str) -> str:
    """How the names of a server's tools begin."""
    return f"mcp__{re.sub(r'[^a-z0-9]+', '_', server.lower()).strip('_') or 'server'}_"


def helper_command(options: OmpOptions, scratch: Path) -> Command:
    env: dict[str, str] = {}

    def by_variable(value: str) -> str:
        name = f"HAGICODE_MCP_{len(env)}"
        env[name] = value
        return name

    def word(value: str) -> str:
        return f"${{{by_variable(value)}}}" if "${" in value else value

    def table(values: Any) -> dict[str, str]:
        return {name: by_variable(value) if _INTERPRETED.search(value) else value for name, value in values.items()}

    servers: dict[str, Any] = {}
    for name, server in options.mcp_servers.items():
        if server.command:
            # A relative command would be looked for in the package.
            command = str(options.workdir / server.command) if re.search(r"[/\\]", server.command) else server.command
            servers[name] = {"command": word(command), "args": [*map(word, server.args)], "env": table(server.env)}
        else:
            servers[name] = {"type": server.type, "url": word(server.url or ""), "headers": table(server.headers)}
    config = {"mark": RpcMapper.mark, "escape": _ESCAPE, "mcpPrefixes": {name: mcp_prefix(name) for name in servers}}
    files = {
        f"{_FOLDER}/index.js": f"const config = JSON.parse({json.dumps(json.dumps(config))});\n{_script()}",
        f"{_FOLDER}/.mcp.json": json.dumps({"mcpServers": servers}),
    }
    return Command(["--extension", str(scratch / _FOLDER)], env, files)


@functools.cache
def _script() -> str:
    return Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
