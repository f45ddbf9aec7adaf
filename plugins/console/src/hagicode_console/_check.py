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
from hagicode_console import _checks
from hagicode_console._bench import Bench, CannotScript, open_bench
from hagicode_console._checks import TOOL_CASES, Verdict
from hagicode_console._flags import Flags, agent_command
from hagicode_console._host import Host, plain_console, run_hosted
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
    def __init__(self, host: Host, bench: Bench, *, as_json: bool) -> None:
        self.rows: list[dict[str, Any]] = []
        self._host, self._bench, self._as_json = host, bench, as_json
        self._report = plain_console(host.output.stdout)
        self._obstacle: str | None = None

    async def run(self, name: str, check: Check) -> None:
        started = time.monotonic()
        with self._host.console.status(Text(f"Checking {name}…", "dim")):
            verdict = await self._verdict(check)
        self.rows.append({"name": name, **attrs.asdict(verdict), "seconds": round(time.monotonic() - started, 2)})
        if not self._as_json:
            status = (f"{verdict.status:14}", _STYLES[verdict.status])
            self._report.print(Text.assemble(status, (f"{name:20}", "bold"), one_line(verdict.detail)))

    async def _verdict(self, check: Check) -> Verdict:
        if self._obstacle:
            return Verdict("inconclusive", f"Not run: {self._obstacle}.")
        try:
            return await check(self._bench)
        except ExecutableNotFound as error:
            self._obstacle = "the program is missing"
            return Verdict("failed", str(error))
        except TurnFailed as failure:
            if failure.result.error and failure.result.error.kind == "auth":
                self._obstacle = "the login was refused"
            return Verdict("failed", str(failure))
        except CannotScript as error:
            return Verdict("unsupported", str(error))

    def conclude(self) -> None:
        counts = collections.Counter(row["status"] for row in self.rows)
        if self._as_json:
            about = {"provider": self._bench.provider.name, "offline": self._bench.script is not None}
            self._host.output.stdout.write(json.dumps({"version": 1, **about, "checks": self.rows}, indent=2) + "\n")
        else:
            scripted = " The model was scripted." if self._bench.script else ""
            self._report.print(f"{', '.join(f'{count} {status}' for status, count in counts.items())}.{scripted}")


@agent_command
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
@click.option("--verbose", is_flag=True, help="Print every event on stderr.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
def check(
    ping: bool,
    repo: str | None,
    toolcall: str | None,
    subagent: bool,
    offline: bool,
    verbose: bool,
    as_json: bool,
    **shared: Any,
) -> None:
    """Check that an agent works on this machine.

    Without --ping or --offline, this uses your login and a few prompts of your quota.
    """
    if ping and (repo or toolcall or subagent):
        raise UsageError("--ping runs no other check. Leave it out; every run starts with a ping.")
    flags = Flags(**shared)
    provider, options = flags.provider, flags.options()
    hagicode.open_session(provider.name, **options)  # Never entered: it refuses bad options before any check runs.
    checks = {"ping": _checks.ping} if ping else _plan(flags, repo, toolcall, subagent)

    async def command(host: Host) -> int:
        def trace(event: Event) -> None:
            host.console.print(f"  {hagicode.event_to_json(event)}", style="dim")

        with open_bench(provider, options, offline=offline) as bench, host.stoppable():
            if verbose:
                bench.watch = trace
            examination = _Examination(host, bench, as_json=as_json)
            for name, one_check in checks.items():
                await examination.run(name, one_check)
            examination.conclude()
            return int(any(row["status"] == "failed" for row in examination.rows))
        return host.stopped

    run_hosted(command)
