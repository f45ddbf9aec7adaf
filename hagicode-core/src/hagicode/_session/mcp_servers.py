"""Gives `cwd` and `expand` of an MCP server one meaning on every CLI.

Few CLIs take a folder for a server, and each expands variables in its own way, some twice. So what a CLI could not
do, or could change, goes round it: in a private file, which a starter script reads.
"""

import json
import os
import re
import sys
from pathlib import Path

import attrs

from hagicode._contract.provider import Provider
from hagicode._errors import InvalidOption
from hagicode._options import McpServer, Options
from hagicode._process.environment import resolve_environment
from hagicode._variables import expanded

_STARTER = Path(__file__).parents[1] / "_process" / "mcp_starter.py"
_SPECIAL_TO_SOME_CLI = re.compile(r"[$%]|^~")
_START_OF_A_VARIABLE = re.compile(r"\$(?=[\w{])")


def timeout_warnings(provider: Provider, options: Options) -> list[str]:
    if "mcp_timeout" in provider.capabilities:
        return []
    return [
        f"The `timeout` of the MCP server {name!r} is not passed to {provider.name}, whose own limit applies."
        for name, server in options.mcp_servers.items()
        if server.timeout is not None
    ]


def with_plain_servers(options: Options, scratch: Path) -> Options:
    """Options whose servers have neither `cwd` nor `expand`."""
    if not any(server.expand or server.cwd for server in options.mcp_servers.values()):
        return options
    servers = {
        name: _plain(name, server, options, scratch / f"mcp-server-{number}.json")
        for number, (name, server) in enumerate(options.mcp_servers.items())
    }
    return attrs.evolve(options, mcp_servers=servers)


def _plain(name: str, given: McpServer, options: Options, file: Path) -> McpServer:
    server = _expanded(name, given, options) if given.expand else given
    if server.command is None:
        return server
    texts = [server.command, *server.args, *server.env.values()]
    if not server.cwd and not (given.expand and any(map(_SPECIAL_TO_SOME_CLI.search, texts))):
        return server
    folder = os.path.join(options.workdir, os.path.expanduser(server.cwd)) if server.cwd else str(options.workdir)
    if not os.path.isdir(folder):
        raise InvalidOption(f"The MCP server {name!r}: `cwd` is {given.cwd!r}, which is no folder. Create it.")
    argv = [os.path.expanduser(server.command), *server.args]
    file.write_text(json.dumps({"name": name, "argv": argv, "env": server.env, "cwd": folder}), encoding="utf-8")
    return attrs.evolve(server, command=sys.executable, args=["-I", "-S", str(_STARTER), str(file)], env={}, cwd=None)


def _expanded(name: str, server: McpServer, options: Options) -> McpServer:
    env = resolve_environment(options.env, inherit=options.inherit_env)

    def filled(key: str, text: str) -> str:
        where = f"The MCP server {name!r}: `{key}`"
        if fault := _fault_in(key, value := expanded(text, env, where)):
            raise InvalidOption(f"{where} {fault}.")
        return value

    return attrs.evolve(
        server,
        command=server.command and filled("command", server.command),
        args=[filled(f"args[{number}]", text) for number, text in enumerate(server.args)],
        env={key: filled(f"env.{key}", text) for key, text in server.env.items()},
        cwd=server.cwd and filled("cwd", str(server.cwd)),
        url=server.url and _START_OF_A_VARIABLE.sub("%24", filled("url", server.url)),
        headers={key: filled(f"headers.{key}", text) for key, text in server.headers.items()},
        expand=False,
    )


def _fault_in(key: str, value: str) -> str | None:
    is_header = key.startswith("headers.")
    if key in ("command", "cwd", "url") and not value:
        return "is empty once expanded"
    if "\0" in value or (is_header and not value.isprintable()):
        return "holds a character that cannot be seen. Remove it"
    if is_header and _START_OF_A_VARIABLE.search(value):
        return "holds a $ that some CLIs would expand once more. Write a variable as ${NAME}, with no $ in its value"
    return None
