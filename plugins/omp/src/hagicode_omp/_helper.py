"""The extension package that one OMP process gets: _gate.js and _helper.js, and the caller's MCP servers."""

import functools
import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hagicode import InvalidOption
from hagicode.plugin import Command
from hagicode_omp._options import OmpOptions
from hagicode_pi import RpcMapper

_FOLDER = "hagicode"
_ESCAPE = "\u2060"  # WORD JOINER: invisible, and no white space to OMP.
_EXPANDED = re.compile(r"""(?:^|(?<=[\s\ufeff(\[{<"'`]))(?=@)|^(?=/)|(?<=[\s\ufeff])(?=/skill:)""")
# OMP runs a value that starts with "!", and replaces the bare name of a variable.
_INTERPRETED = re.compile(r"^!|^[A-Z_][A-Z0-9_]*$")


def literal(text: str) -> str:
    """`text` with its file mentions, commands and skill calls hidden from OMP."""
    return _EXPANDED.sub(_ESCAPE, text)


def mcp_spelling(server: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", server.lower()).strip("_") or "server"


def mcp_prefix(server: str) -> str:
    """How the names of a server's tools begin."""
    return f"mcp__{mcp_spelling(server)}_"


def _word(text: str) -> str:
    """OMP expands ${NAME} once, so the default of a variable that nobody sets gives the dollar sign back."""
    return text.replace("${", "${HAGICODE_UNSET:-$}{")


def helper_command(options: OmpOptions, scratch: Path) -> Command:
    files: dict[str, str] = {}

    def entry(name: str, value: str) -> str:
        """By file where OMP would interpret it: a variable would also reach the agent's commands."""
        if not _INTERPRETED.search(value):
            return _word(value)
        if value != value.rstrip():
            raise InvalidOption(f"OMP would cut the white space off the end of {name} in `mcp_servers`. Remove it.")
        file = f"mcp-value-{len(files)}"
        files[file] = value
        return _word(f"!cat {shlex.quote(str(scratch / file))}")

    def table(values: Mapping[str, str]) -> dict[str, str]:
        return {name: entry(name, value) for name, value in values.items()}

    servers: dict[str, Any] = {}
    for name, server in options.mcp_servers.items():
        if server.command:
            # A relative command would be looked for in the package.
            command = str(options.workdir / server.command) if re.search(r"[/\\]", server.command) else server.command
            servers[name] = {"command": _word(command), "args": [*map(_word, server.args)], "env": table(server.env)}
        else:
            servers[name] = {"type": server.type, "url": _word(server.url or ""), "headers": table(server.headers)}
    config = {"mark": RpcMapper.mark, "escape": _ESCAPE, "mcpPrefixes": {name: mcp_prefix(name) for name in servers}}
    files |= {
        f"{_FOLDER}/index.js": f"const config = JSON.parse({json.dumps(json.dumps(config))});\n{_script()}",
        f"{_FOLDER}/.mcp.json": json.dumps({"mcpServers": servers}),
    }
    return Command(["--extension", str(scratch / _FOLDER)], {}, files)


@functools.cache
def _script() -> str:
    return "".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("_gate.js", "_helper.js"))
