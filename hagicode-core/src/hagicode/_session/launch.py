"""Everything that a process needs before it starts: scratch files, host tools, executable and environment."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import anyio
import attrs

from hagicode._contract.extras import HOST_SERVER, HostTool
from hagicode._contract.provider import Command
from hagicode._contract.seams import RunningTurn
from hagicode._errors import ExecutableNotFound, InvalidOption, Unsupported
from hagicode._options import McpServer, Options
from hagicode._process.discovery import find_executable, install_folder
from hagicode._process.environment import resolve_environment, search_environment
from hagicode._process.launcher import Launcher, Spawn
from hagicode._process.scratch import make_scratch, remove_scratch, temporary_root
from hagicode._session.mcp_servers import with_plain_servers
from hagicode._session.setup import Setup
from hagicode._session.supervisor import Supervisor

log = logging.getLogger("hagicode")

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Resources:
    """What lasts as long as one process: its scratch folder, and what hooks opened for it."""

    def __init__(self) -> None:
        self.scratch = make_scratch()
        self.hooks = Supervisor()

    async def close(self, seconds: float) -> None:
        try:
            if not await self.hooks.leave(anyio.move_on_after(seconds)):
                log.warning("What a plugin opened for a process did not close in time, and was cancelled")
        finally:
            remove_scratch(self.scratch)


@attrs.frozen
class Plan:
    """`cli` is the provider's own process, and `spawn` what launchers made of it. An attached provider has neither."""

    options: Options
    env: dict[str, str] = attrs.field(repr=False)
    cli: Spawn | None = None
    spawn: Spawn | None = None
    launchers: Sequence[Launcher] = ()


async def prepare(
    setup: Setup,
    options: Options,
    tools: Sequence[HostTool],
    resources: Resources,
    running_turn: RunningTurn,
    instead: Callable[[Command], Command] | None = None,
) -> Plan:
    scratch = resources.scratch
    preparers = setup.hook.prepare_launch(provider=setup.provider, options=options, running_turn=running_turn)
    for preparer in preparers:
        options = await resources.hooks.enter(preparer(options, scratch))
    launchers = setup.hook.wrap_launch(provider=setup.provider, options=options, running_turn=running_turn)
    given_servers = options.mcp_servers.values()
    options = await _with_host_tools(setup, with_plain_servers(options, scratch), tools, resources)
    command = setup.command(options, scratch)
    if command is None:
        if launchers or preparers:
            raise Unsupported("A plugin must wrap the CLI's launch, so it cannot attach to a running server.")
        return Plan(options, resolve_environment(options.env, inherit=options.inherit_env))
    command = instead(command) if instead else command
    executable = _locate(setup, command)
    _write_files(command, scratch)
    env = resolve_environment(options.env, command.env, inherit=options.inherit_env)
    _reach_neighbours(executable, env, options)
    cli = spawn = Spawn(
        argv=(str(executable), *command.args),
        env=dict(env),
        cwd=options.workdir,
        scratch=scratch,
        ports_in=tuple(command.ports),
        ports_out=tuple(port for server in options.mcp_servers.values() for port in _loopback_ports(server)),
        helpers=tuple(
            (each.command, *each.args) for each in (*given_servers, *options.mcp_servers.values()) if each.command
        ),
        inherited=env.keys() - options.env.keys() - command.env.keys(),
    )
    for launcher in launchers:
        spawn = _located(await resources.hooks.enter(launcher(spawn)), options)
    return Plan(options, env, cli, spawn, launchers)


def _write_files(command: Command, scratch: Path) -> None:
    for name, content in command.files.items():
        path = (scratch / name).resolve()
        if not path.is_relative_to(scratch.resolve()):
            raise InvalidOption(f"A plugin asked for the file {name!r}, which is outside its scratch folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(errors="replace"))


def _loopback_ports(server: McpServer) -> Iterator[int]:
    yield from server.ports
    with contextlib.suppress(ValueError):  # A bad URL is the CLI's to report.
        if server.url and (url := urlsplit(server.url)).hostname in _LOOPBACK:
            yield url.port or (443 if url.scheme == "https" else 80)


def _located(spawn: Spawn, options: Options) -> Spawn:
    if (found := find_executable(spawn.argv[0], env=search_environment(options.env))) is None:
        raise ExecutableNotFound(f"A plugin starts the CLI with {spawn.argv[0]!r}, which was not found. Install it.")
    return attrs.evolve(spawn, argv=(str(found), *spawn.argv[1:]))


def check_launch(setup: Setup) -> None:
    """Raises what `prepare` would for an option or a missing program, without creating anything."""
    if (command := setup.command(setup.options, Path(temporary_root()))) is not None:
        _locate(setup, command)


async def _with_host_tools(setup: Setup, options: Options, tools: Sequence[HostTool], resources: Resources) -> Options:
    if not tools:
        return options
    if "native_tools" in setup.provider.capabilities:
        return attrs.evolve(options, tools=tools)
    if HOST_SERVER in options.mcp_servers:
        raise InvalidOption(f"The MCP server name {HOST_SERVER!r} is reserved; choose another.")
    serving = setup.hook.serve_tools(tools=tools, scratch=resources.scratch)
    if serving is None:
        raise Unsupported(
            "No plugin serves `tools` over MCP. Install hagicode-tools, from plugins/tools of the repository."
        )
    server = await resources.hooks.enter(serving)
    return attrs.evolve(options, tools=tools, mcp_servers={**options.mcp_servers, HOST_SERVER: server})


def _locate(setup: Setup, command: Command) -> Path:
    name, provider = command.executable or "", setup.provider
    if found := find_executable(name, env=search_environment(setup.options.env)):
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
    if executable.parent == install_folder(search_environment(options.env)) / "bin":
        env["PATH"] = os.pathsep.join([home, *folders])  # That node is the tested one.
    elif home not in folders and "PATH" not in options.env:
        env["PATH"] = os.pathsep.join([*folders, home])
