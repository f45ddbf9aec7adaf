"""`hagicode check`."""

import collections
import json
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import attrs
import click
from rich.text import Text

import hagicode
from hagicode import Event, ExecutableNotFound, TurnFailed, UsageError
from hagicode_console import _checks, _confinement_checks
from hagicode_console._bench import Bench, CannotScript, open_bench
from hagicode_console._checks import TOOL_CASES, Verdict
from hagicode_console._flags import Flags, agent_command
from hagicode_console._host import Host, plain_console, run_hosted
from hagicode_console._limit_flags import confinement
from hagicode_console._text import one_line

Check = Callable[[Bench], Awaitable[Verdict]]

_STYLES = {"passed": "green", "failed": "bold red", "unsupported": "dim", "inconclusive": "yellow"}


def _plan(flags: Flags, repo: str | None, toolcall: str | None, subagent: bool) -> dict[str, Check]:
    checks: dict[str, Check] = {
        "ping": _checks.ping,
        "simple-prompt": partial(_checks.simple_prompt, images=flags.images),
        "complex-prompt": _checks.complex_prompt,
        "restore-session-id": partial(_checks.restore, choose_id=True),
        "restore-resume-id": partial(_checks.restore, choose_id=False),
    }
    if repo is not None:
        checks["repository"] = partial(_checks.repository, path=repo)
    for case in TOOL_CASES:
        if toolcall in (case, "all"):
            checks[f"toolcall-{case}"] = partial(_checks.tool_call, case=case)
    if subagent:
        checks["subagent"] = _checks.subagent
    return checks


class _Examination:
    def __init__(self, host: Host, *, as_json: bool) -> None:
        self.rows: list[dict[str, Any]] = []
        self._host, self._as_json = host, as_json
        self._report = plain_console(host.output.stdout)
        self._obstacle: str | None = None

    async def run(self, name: str, check: Callable[[], Awaitable[Verdict]]) -> Verdict:
        started = time.monotonic()
        with self._host.console.status(Text(f"Checking {name}…", "dim")):
            verdict = await self._verdict(check)
        self.rows.append({"name": name, **attrs.asdict(verdict), "seconds": round(time.monotonic() - started, 2)})
        if not self._as_json:
            status = (f"{verdict.status:14}", _STYLES[verdict.status])
            self._report.print(Text.assemble(status, (f"{name:20}", "bold"), one_line(verdict.detail)))
        return verdict

    async def run_on_the_sandbox(self) -> None:
        if (await self.run("sandbox", _confinement_checks.can_be_built)).status == "failed":
            self._obstacle = "this machine cannot confine"
        for name in _confinement_checks.ATTEMPTS:
            await self.run(name, partial(_confinement_checks.attempt, name))

    async def _verdict(self, check: Callable[[], Awaitable[Verdict]]) -> Verdict:
        if self._obstacle:
            return Verdict("inconclusive", f"Not run: {self._obstacle}.")
        try:
            return await check()
        except ExecutableNotFound as error:
            self._obstacle = "the program is missing"
            return Verdict("failed", str(error))
        except TurnFailed as failure:
            if failure.result.error and failure.result.error.kind == "auth":
                self._obstacle = "the login was refused"
            return Verdict("failed", str(failure))
        except CannotScript as error:
            return Verdict("unsupported", str(error))

    def conclude(self, bench: Bench | None) -> int:
        is_scripted = bench is not None and bench.script is not None
        counts = collections.Counter(row["status"] for row in self.rows)
        if self._as_json:
            about = {"provider": bench and bench.provider.name, "offline": is_scripted}
            self._host.output.stdout.write(json.dumps({"version": 1, **about, "checks": self.rows}, indent=2) + "\n")
        else:
            scripted = " The model was scripted." if is_scripted else ""
            self._report.print(f"{', '.join(f'{count} {status}' for status, count in counts.items())}.{scripted}")
        return int("failed" in counts)


async def _check_only_the_sandbox(host: Host, *, as_json: bool) -> int:
    with host.stoppable():
        await (examination := _Examination(host, as_json=as_json)).run_on_the_sandbox()
        return examination.conclude(None)
    return host.stopped


@partial(agent_command, needs_provider=False)
@click.option("--ping", is_flag=True, help="Only ask the CLI for its version. Needs no login.")
@click.option("--repo", type=click.Path(exists=True, file_okay=False), help="Also have the agent describe this folder.")
@click.option(
    "--toolcall",
    type=click.Choice([*TOOL_CASES, "all"], case_sensitive=False),
    is_flag=False,
    flag_value="all",
    help="Also check tool calls: one case, or without a value all.",
)
@click.option("--subagent", is_flag=True, help="Also check that a turn waits for a subagent.")
@click.option("--offline", is_flag=True, help="Use a scripted model and a throwaway home. Needs no account.")
@click.option("--confine", is_flag=True, help="Check this machine's sandbox, and then any PROVIDER inside it.")
@click.option("--verbose", is_flag=True, help="Print every event on stderr.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
def check(
    ping: bool,
    repo: str | None,
    toolcall: str | None,
    subagent: bool,
    offline: bool,
    confine: bool,
    verbose: bool,
    as_json: bool,
    **shared: Any,
) -> None:
    """Check that an agent works on this machine.

    Without --ping or --offline, this uses your login and a few prompts of your quota.
    """
    if ping and (repo or toolcall or subagent):
        raise UsageError("--ping runs no other check. Leave it out; every run starts with a ping.")
    flags = Flags(**shared, limits=confinement(confine))
    if flags.name is None:
        if not confine:
            raise click.UsageError("Missing argument 'PROVIDER'.")
        return run_hosted(partial(_check_only_the_sandbox, as_json=as_json))
    provider, options = flags.provider, flags.options()
    # Never entered: it refuses bad options before any check runs. The sandbox has checks of its own.
    hagicode.open_session(provider.name, **attrs.evolve(flags, limits={}).options())
    checks = {"ping": _checks.ping} if ping else _plan(flags, repo, toolcall, subagent)

    async def command(host: Host) -> int:
        def trace(event: Event) -> None:
            host.console.print(f"  {hagicode.event_to_json(event)}", style="dim")

        with open_bench(provider, options, offline=offline) as bench, host.stoppable():
            if verbose:
                bench.watch = trace
            examination = _Examination(host, as_json=as_json)
            if confine:
                await examination.run_on_the_sandbox()
            for name, one_check in checks.items():
                await examination.run(name, partial(one_check, bench))
            return examination.conclude(bench)
        return host.stopped

    run_hosted(command)
