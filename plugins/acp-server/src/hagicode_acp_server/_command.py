"""The command."""

from typing import Any

import anyio
import click

from hagicode import InvalidOption
from hagicode.plugin import Provider
from hagicode_acp_server._agent import Agent
from hagicode_acp_server._peer import Peer
from hagicode_console import on_stop_signal, session_command

_CLIENTS_OWN = ("cwd", "resume", "session_id", "fork")


@session_command
def acp(provider: Provider, options: dict[str, Any]) -> None:
    """Be an ACP agent on stdin and stdout, for an editor."""
    if given := [name for name in _CLIENTS_OWN if options.get(name)]:
        raise InvalidOption(f"The ACP client chooses the folder and the conversation, so leave out `{given[0]}`.")
    raise click.exceptions.Exit(anyio.run(_serve, provider, options))


async def _serve(provider: Provider, options: dict[str, Any]) -> int:
    status = 0

    def stop(signal: int) -> None:
        nonlocal status
        status = 128 + signal
        tasks.cancel_scope.cancel()

    with on_stop_signal(stop):
        async with anyio.create_task_group() as tasks:
            peer = Peer(tasks)
            await peer.serve(Agent(peer, tasks, provider, options).handle)
            tasks.cancel_scope.cancel()
    return status
