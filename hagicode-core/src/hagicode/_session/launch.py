"""Everything that a process needs before it starts: scratch files, host tools, executable and environment."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

import attrs

from hagicode._contract.extras import HOST_SERVER, HostTool
from hagicode._contract.provider import Command
from hagicode._errors import ExecutableNotFound, InvalidOption, Unsupported
from hagicode._options import Options
from hagicode._process.discovery import find_executable, install_folder
from hagicode._process.environment import resolve_environment
from hagicode._session.setup import Setup, search_environment


@attrs.frozen
class Plan:
    """`executable` is `None` when the provider attaches to a running server."""

    options: Options
    scratch: Path
    executable: Path | None
    args: Sequence[str] = attrs.field(repr=False)
    env: dict[str, str] = attrs.field(repr=False)


async def prepare(setup: Setup, options: Options, tools: Sequence[HostTool], stack: AsyncExitStack) -> Plan:
    """What this creates lasts until `stack` is closed."""
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hagicode-", ignore_cleanup_errors=True)))
    options = await _with_host_tools(setup, options, tools, scratch, stack)
    command = setup.command(options, scratch)
    if command is None:
        return Plan(options, scratch, None, (), resolve_environment(options.env, inherit=options.inherit_env))
    executable = _locate(setup, command)
    for name, content in command.files.items():
        path = (scratch / name).resolve()
        if not path.is_relative_to(scratch.resolve()):
            raise InvalidOption(f"A plugin asked for the file {name!r}, which is outside its scratch folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(errors="replace"))
    env = resolve_environment(options.env, command.env, inherit=options.inherit_env)
    _reach_neighbours(executable, env, options)
    return Plan(options, scratch, executable, tuple(command.args), env)


def check_launch(setup: Setup) -> None:
    """Raises what `prepare` would for an option or a missing program, without creating anything."""
    if (command := setup.command(setup.options, Path(tempfile.gettempdir()))) is not None:
        _locate(setup, command)


async def _with_host_tools(
    setup: Setup, options: Options, tools: Sequence[HostTool], scratch: Path, stack: AsyncExitStack
) -> Options:
    if not tools:
        return options
    if "native_tools" in setup.provider.capabilities:
        return attrs.evolve(options, tools=tools)
    if HOST_SERVER in options.mcp_servers:
        raise InvalidOption(f"The MCP server name {HOST_SERVER!r} is reserved; choose another.")
    serving = setup.hook.serve_tools(tools=tools, scratch=scratch)
    if serving is None:
        raise Unsupported(
            "No plugin serves `tools` over MCP. Install hagicode-tools, from plugins/tools of the repository."
        )
    server = await stack.enter_async_context(serving)
    return attrs.evolve(options, tools=tools, mcp_servers={**options.mcp_servers, HOST_SERVER: server})


def _locate(setup: Setup, command: Command) -> Path:
    name, provider = command.executable or "", setup.provider
    if found := find_executable(name, env=search_environment(setup.options)):
        return found
    if name in provider.executables and provider.install and not setup.options.executable:
        remedy = f"Install it ({provider.install.hint}), or give its path as `executable`."
    else:
        remedy = "Check that `executable` names a program that you may run."
    raise ExecutableNotFound(f"{provider.name}: the program {name!r} was not found. {remedy}")


def _reach_neighbours(executable: Path, env: dict[str, str], options: Options) -> None:
    """A CLI found off PATH is often a script for the node beside it."""
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    home = str(executable.parent)
    if executable.parent == install_folder(search_environment(options)) / "bin":
        env["PATH"] = os.pathsep.join([home, *folders])  # That node is the tested one.
    elif home not in folders and "PATH" not in options.env:
        env["PATH"] = os.pathsep.join([*folders, home])
