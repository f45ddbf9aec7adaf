"""`hagicode worker`."""

import logging
from collections.abc import Mapping
from typing import Any, Literal

import anyio
import attrs
import click

import hagicode
import hagicode_temporal
from hagicode import ExecutableNotFound, Unsupported
from hagicode.plugin import load_provider
from hagicode.process import find_executable, resolve_environment
from hagicode_console import limit_flags, on_stop_signal
from hagicode_fanout import Limits, parse_agent_settings
from hagicode_temporal._messages import QUEUE
from hagicode_temporal._policy import Policy

log = logging.getLogger("hagicode.worker")


@click.command()
@click.option("--temporal", "address", required=True, metavar="ADDRESS", help="The server, as HOST:PORT.")
@click.option("--queue", default=QUEUE, show_default=True, metavar="NAME", help="The queue to serve.")
@click.option("-a", "--agent", "names", multiple=True, metavar="PROVIDER", help="Default: each whose CLI is found.")
@click.option(
    "--permissions",
    type=click.Choice(["ask", "edits", "allow"], case_sensitive=False),
    default="ask",
    help="The widest that a task may ask for. Default: ask. "
    "allow, unless rules refuse or ask, also allows every check and setup, and approvals.",
)
@limit_flags
@click.option("--allow-check", "checks", multiple=True, metavar="COMMAND", help="A check that tasks may name.")
@click.option("--allow-setup", "setups", multiple=True, metavar="COMMAND", help="A setup that tasks may name.")
@click.option("--allow-approvals", "approvals", is_flag=True, help="Let a workflow approve what its agent asks for.")
@click.option("--allow-repository", "repositories", multiple=True, metavar="GLOB", help="Default: any.")
@click.option("-o", "--option", "settings", multiple=True, metavar="[AGENT:]KEY=VALUE", help="As for `hagicode run`.")
@click.option("-j", "--concurrency", type=click.IntRange(1), default=4, show_default=True, help="Turns at once.")
def worker(
    *,
    address: str,
    queue: str,
    names: tuple[str, ...],
    permissions: Literal["ask", "edits", "allow"],
    limits: dict[str, Any],
    checks: tuple[str, ...],
    setups: tuple[str, ...],
    approvals: bool,
    repositories: tuple[str, ...],
    settings: tuple[str, ...],
    concurrency: int,
) -> None:
    """Serve turns from a Temporal server.

    You decide the executables, the environment, the widest permissions, the rules, the budget and the sandbox; a task
    cannot widen them. Ctrl-C or SIGTERM stops the agents, and their turns go to other workers.
    """
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    agents, for_all = _agents(names, settings), attrs.asdict(Limits(**limits), recurse=False)
    policy = Policy(
        agents={name: own for name, own in agents.items() if names or _keeps_limits(name, own, for_all)},
        permissions=permissions,
        checks=checks,
        setups=setups,
        approvals=approvals,
        repositories=repositories or ("*",),
        **for_all,
    )

    async def run() -> None:
        with anyio.CancelScope() as scope, on_stop_signal(lambda _: scope.cancel()):
            client = await hagicode_temporal.connect(address)
            log.info("Serving %s on the queue %s, with at most %r.", ", ".join(policy.agents), queue, permissions)
            await hagicode_temporal.serve(client, policy, queue=queue, concurrency=concurrency)

    anyio.run(run)


def _agents(names: tuple[str, ...], settings: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    if names:
        agents = parse_agent_settings(names, settings)
        if missing := [name for name, options in agents.items() if not _is_installed(name, options)]:
            name = missing[0]
            raise ExecutableNotFound(f"The CLI of {name} was not found. Install it, or give -o {name}:executable=PATH.")
        return agents
    agents = parse_agent_settings([provider.name for provider in hagicode.providers() if not provider.error], settings)
    return {name: options for name, options in agents.items() if _is_installed(name, options)}


def _keeps_limits(name: str, options: Mapping[str, Any], limits: Mapping[str, Any]) -> bool:
    try:
        Policy(agents={name: options}, **limits)
    except Unsupported as error:
        log.warning("Not serving %s: %s", name, error)
        return False
    return True


def _is_installed(name: str, options: Mapping[str, Any]) -> bool:
    programs = [options["executable"]] if options.get("executable") else load_provider(name)[0].executables
    env = resolve_environment({key: value for key, value in options.get("env", {}).items() if value is not None})
    return find_executable(*programs, env=env) is not None
