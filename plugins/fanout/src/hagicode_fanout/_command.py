"""`hagicode fanout`."""

import contextlib
import logging
import shlex
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import anyio
import attrs
import click
from rich.console import Console
from rich.live import Live

from hagicode import HagicodeError, InvalidOption, Options, Unsupported
from hagicode_console import limit_flags, on_stop_signal, printable
from hagicode_fanout._batch import new_name, run_batch
from hagicode_fanout._board import Board, advice, summary, troubles
from hagicode_fanout._limits import Limits
from hagicode_fanout._reports import Report
from hagicode_fanout._repository import Repository
from hagicode_fanout._settings import parse_agent_settings
from hagicode_fanout._streams import Guarded, guarded_streams
from hagicode_fanout._task_file import read_tasks
from hagicode_fanout._tasks import CHECK_SECONDS, Executor, Task, layered, tasks_for

_MAX_PROMPT_BYTES = 64 << 20
_UNWRAPPED = 500
_STDOUT_CLOSED = 141


@click.command()
@click.argument("prompt", required=False)
@click.option("-a", "--agent", "agents", multiple=True, metavar="PROVIDER[:MODEL]", help="An agent. Repeat it.")
@click.option("--tasks", "task_file", metavar="FILE", help="Run this JSON Lines file of tasks, in place of PROMPT.")
@click.option("--check", metavar="COMMAND", help="A shell command that judges each agent's work.")
@click.option("--setup", metavar="COMMAND", help="A shell command that prepares each worktree, before its agent.")
@click.option(
    "--check-timeout", type=float, default=CHECK_SECONDS, metavar="SECONDS", help="For the setup too. Default: 1800."
)
@click.option("-C", "--cwd", metavar="DIR", help="The repository, or the folder in it to work in.")
@click.option("--base", default="HEAD", metavar="COMMIT", help="Where the agents start. Default: HEAD.")
@click.option(
    "--permissions",
    type=click.Choice(["ask", "edits", "allow"], case_sensitive=False),
    help="What is allowed without a rule: nothing (the default), edits inside the worktree, or everything.",
)
@limit_flags
@click.option("--timeout", type=float, metavar="SECONDS", help="The limit for each turn.")
@click.option("-o", "--option", "settings", multiple=True, metavar="[AGENT:]KEY=VALUE", help="As for `hagicode run`.")
@click.option("-j", "--concurrency", type=click.IntRange(1), help="Tasks at once. Default: 4, or 100 with --temporal.")
@click.option("--name", help="Names the branches and the stored progress. Default: the task file's name.")
@click.option("--json", "as_json", is_flag=True, help="Print each report as it comes, one JSON object a line.")
@click.option("--temporal", metavar="ADDRESS", help="Send the tasks to `hagicode worker`s through this server.")
@click.option("--queue", metavar="NAME", help="With --temporal: the workers' queue. Default: hagicode.")
@click.option("--repository", metavar="URL", help="With --temporal: what the workers clone.")
def fanout(
    *,
    cwd: str | None,
    base: str,
    concurrency: int | None,
    name: str | None,
    as_json: bool,
    temporal: str | None,
    queue: str | None,
    repository: str | None,
    **what: Any,
) -> None:
    """Give one task to several agents, or run a batch.

    Each agent works in its own Git worktree and branch, so your working tree stays as it is. A PROMPT of - is read
    from stdin. A batch that is run again does only what has not completed, and a changed check
    is run on its branches without the agents.
    """
    remote = {key: value for key, value in {"queue": queue, "repository": repository}.items() if value is not None}
    if remote and temporal is None:
        raise InvalidOption(f"--{next(iter(remote))} needs --temporal.")
    if what["settings"] and temporal is not None:
        raise InvalidOption("With --temporal, each worker's operator sets the options. Give -o to `hagicode worker`.")
    tasks, is_contest = _tasks(**what), what["task_file"] is None
    name = name or (None if is_contest else Path(what["task_file"]).stem)
    # Also without a name, a wrong check should not cost the agents' work.
    stored_as = name or (new_name() if what["check"] and temporal is None else None)

    async def run(board: Board, stdout: Guarded, stderr: Console) -> list[int]:
        def on_report(report: Report) -> None:
            board.on_report(report)
            if as_json:
                print(report.to_json())

        with _stoppable(stdout) as signals:
            if base == "HEAD" and await (await Repository.open(cwd, base)).git("status", "--porcelain", "-uno"):
                stderr.print("The agents start from HEAD, without your uncommitted changes.")
            executor = None if temporal is None else await _connect(temporal, remote)
            live = Live(board, console=stderr, transient=True, redirect_stdout=sys.stdout.isatty())
            with live if stderr.is_terminal else contextlib.nullcontext():
                await run_batch(
                    tasks,
                    cwd=cwd,
                    base=base,
                    name=stored_as,
                    concurrency=concurrency,
                    executor=executor,
                    on_progress=board.on_progress,
                    on_report=on_report,
                )
        return signals

    with guarded_streams() as stdout:
        board = Board(tasks, stderr := _console(stderr=True))
        out = stderr if as_json else _console(stderr=False)
        try:
            with _warnings_on(stderr):
                signals = anyio.run(run, board, stdout, stderr)
        finally:  # Also after an error, the user must learn where the work is.
            if (reports := board.reports) and not as_json:
                out.print(summary(reports), "", sep="\n", soft_wrap=False)
            for line in (*troubles(reports, tasks), *advice(reports, cwd, is_contest=is_contest)):
                out.print(line)
        if stored_as and temporal is None and any(report.check_passed is False for report in reports):
            naming = "" if name else f", and add --name {shlex.quote(stored_as)}"
            out.print(f"To judge the same work again, without the agents: change --check or --setup{naming}.")
        if signals:
            stderr.print("Interrupted." + " Run the same command to go on." * bool(name))
            sys.exit(128 + signals[0])
    if isinstance(stdout.error, BrokenPipeError):
        sys.exit(_STDOUT_CLOSED)
    if stdout.error:
        raise HagicodeError(f"The output could not be written: {stdout.error.strerror}. `git branch` lists the work.")
    sys.exit(0 if (any if is_contest else all)(report.succeeded for report in reports) else 1)


def _tasks(
    prompt: str | None,
    agents: tuple[str, ...],
    task_file: str | None,
    check: str | None,
    setup: str | None,
    check_timeout: float,
    settings: tuple[str, ...],
    limits: dict[str, Any],
    **flags: Any,
) -> list[Task]:
    options = {name: value for name, value in flags.items() if value is not None}
    Options(**options)
    flagged = Limits(**limits)
    if task_file is not None and prompt is None:
        tasks = read_tasks(task_file, agents, check=check, setup=setup, check_timeout=check_timeout)
    elif task_file is not None or prompt is None:
        raise InvalidOption("Give either a PROMPT or --tasks FILE.")
    elif not agents:
        raise InvalidOption("Name the agents, such as --agent claude --agent codex. `hagicode providers` lists them.")
    elif prompt.lower().endswith(".jsonl") and len(prompt.split()) == 1:
        raise InvalidOption(f"{prompt} looks like a file of tasks. Run it with --tasks {prompt}.")
    else:
        text = _read_prompt() if prompt == "-" else prompt
        tasks = tasks_for(text, agents, check=check, setup=setup, check_timeout=check_timeout)
    own = parse_agent_settings(dict.fromkeys(task.provider for task in tasks), settings) if settings else {}
    shared = {}
    for provider in {task.provider for task in tasks}:
        from_settings, others = Limits.taken_from(provider, own.get(provider, {}))
        shared[provider] = flagged.plus(from_settings).put_into(options | others)
    return [attrs.evolve(task, options=layered(task.provider, shared[task.provider], task.options)) for task in tasks]


def _read_prompt() -> str:
    data = sys.stdin.buffer.read(_MAX_PROMPT_BYTES + 1)
    if len(data) > _MAX_PROMPT_BYTES:
        raise InvalidOption(f"The prompt is larger than {_MAX_PROMPT_BYTES >> 20} MiB. Name a file in it instead.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidOption("The prompt on stdin is not UTF-8. Convert it.") from None


async def _connect(address: str, keywords: dict[str, str]) -> Executor:
    for point in metadata.entry_points(group="hagicode.fanout_executors", name="temporal"):
        executor: Executor = await point.load()(address, **keywords)
        return executor
    raise Unsupported("--temporal needs a plugin. Install hagicode-temporal.")


def _console(*, stderr: bool) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _UNWRAPPED
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextlib.contextmanager
def _stoppable(stdout: Guarded) -> Iterator[list[int]]:
    """A signal leaves the block, and is noted in the list. Further ones cannot cut the clean-up short.

    So does a failure of stdout, since the reports would reach nobody.
    """
    received: list[int] = []
    with anyio.CancelScope() as scope:
        stdout.on_error = scope.cancel

        def stop(number: int) -> None:
            received.append(number)
            scope.cancel()

        try:
            with on_stop_signal(stop):
                yield received
        finally:
            stdout.on_error = lambda: None


@contextlib.contextmanager
def _warnings_on(console: Console) -> Iterator[None]:
    """They may quote a repository's own text."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            console.print(f"Warning: {printable(record.getMessage())}")

    log = logging.getLogger("hagicode")
    log.addHandler(handler := Handler(logging.WARNING))
    try:
        yield
    finally:
        log.removeHandler(handler)
