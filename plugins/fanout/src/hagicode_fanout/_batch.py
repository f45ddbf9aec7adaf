"""Runs tasks side by side, and gives each exactly one report."""

import contextlib
import functools
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import anyio
import attrs

from hagicode import HagicodeError, InvalidOption
from hagicode.plugin import load_provider
from hagicode_fanout._attempt import Attempt
from hagicode_fanout._journal import Entry, Journal, open_journal
from hagicode_fanout._limits import Limits
from hagicode_fanout._origin import Origin
from hagicode_fanout._preflight import warnings_for
from hagicode_fanout._recovery import tidy_abandoned
from hagicode_fanout._reports import Report, failed
from hagicode_fanout._repository import Repository, branch_stem
from hagicode_fanout._sandboxes import require_confining
from hagicode_fanout._tasks import CHECK_SECONDS, Executor, Job, Task, tasks_for, with_ids
from hagicode_fanout._worktrees import check_again, run_in_worktree

log = logging.getLogger("hagicode")

_LOCAL_CONCURRENCY = 4
_REMOTE_CONCURRENCY = 100


async def fan_out(
    prompt: str,
    agents: Iterable[str | Mapping[str, Any]],
    *,
    check: str | None = None,
    setup: str | None = None,
    check_timeout: float | None = CHECK_SECONDS,
    cwd: str | os.PathLike[str] | None = None,
    base: str = "HEAD",
    name: str | None = None,
    concurrency: int | None = None,
    executor: Executor | None = None,
    on_progress: Callable[[Task, str], object] | None = None,
    on_report: Callable[[Report], object] | None = None,
    **options: Any,
) -> list[Report]:
    """Gives `prompt` to each agent: `"PROVIDER[:MODEL]"`, or a mapping with `provider` and that agent's own options.

    `options` go to every agent's session. The other keywords are those of `Task` and `run_batch`.
    """
    return await run_batch(
        tasks_for(prompt, agents, check=check, setup=setup, check_timeout=check_timeout, **options),
        cwd=cwd,
        base=base,
        name=name,
        concurrency=concurrency,
        executor=executor,
        on_progress=on_progress,
        on_report=on_report,
    )


async def run_batch(
    tasks: Iterable[Task],
    *,
    cwd: str | os.PathLike[str] | None = None,
    base: str = "HEAD",
    name: str | None = None,
    concurrency: int | None = None,
    executor: Executor | None = None,
    on_progress: Callable[[Task, str], object] | None = None,
    on_report: Callable[[Report], object] | None = None,
) -> list[Report]:
    """Does each task on a new branch from `base`, and gives the reports in the order of the tasks.

    With a `name`, tasks that completed in an earlier run are not done again; if their check or setup has changed,
    their branches are judged anew. The callbacks are plain functions that must not block; `on_report` gets each task's
    report once, also when this call is cancelled.
    """
    tasks = with_ids(tasks)
    if concurrency is None:
        concurrency = _REMOTE_CONCURRENCY if executor else _LOCAL_CONCURRENCY
    if not isinstance(concurrency, int) or concurrency < 1:
        raise InvalidOption(f"`concurrency` is {concurrency!r}; give a whole number of 1 or more.")
    for task in [] if executor else tasks:  # A misspelt name should cost nothing.
        load_provider(task.provider, task.options.get("plugins") or ())
        require_confining(task)
    for task in tasks:  # Nor should a bad rule.
        Limits.taken_from(task.provider, task.options)
    repository = await Repository.open(cwd, base)
    with _disk_errors(), open_journal(repository.common_dir, name) as journal:
        entries = journal.read(tasks)
        await tidy_abandoned(repository)
        batch = _Batch(
            name or new_name(),
            repository,
            Origin() if executor else await Origin.at(repository.git.folder),
            await repository.source() if executor else str(repository.git.folder),
            journal,
            anyio.Semaphore(concurrency),
            executor,
            on_progress,
            on_report,
        )
        if executor is None:
            await batch.look_ahead(task for task, it in zip(tasks, entries, strict=True) if not (it and it.is_done))
        async with anyio.create_task_group() as group:
            batch.scope = group.cancel_scope
            for task, entry in zip(tasks, entries, strict=True):
                group.start_soon(batch.do, task, entry)
    if batch.problems:
        raise batch.problems[0]
    return [batch.reports[task.id] for task in tasks]


def new_name() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"


@contextlib.contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HagicodeError(f"The batch cannot go on: {error}.") from None


@attrs.define
class _Batch:
    name: str
    repository: Repository
    origin: Origin
    source: str
    journal: Journal
    slots: anyio.Semaphore
    executor: Executor | None
    on_progress: Callable[[Task, str], object] | None
    on_report: Callable[[Report], object] | None
    scope: anyio.CancelScope = attrs.field(init=False)
    reports: dict[str | None, Report] = attrs.field(factory=dict)
    problems: list[Exception] = attrs.field(factory=list)
    warned: set[str] = attrs.field(factory=set)

    async def look_ahead(self, tasks: Iterable[Task]) -> None:
        for task in {(task.check, task.setup, repr(task.options.get("env"))): task for task in tasks}.values():
            for warning in await warnings_for(task, self.repository, self.origin):
                self._warn(warning)

    async def do(self, task: Task, earlier: Entry | None) -> None:
        if earlier and earlier.report and earlier.is_done:
            return self._deliver(attrs.evolve(earlier.report, from_earlier_run=True))
        may_still_run = earlier is not None and earlier.report is None and self.executor is not None
        entry = earlier if earlier and may_still_run else Entry(uuid.uuid4().hex, self.repository.commit)
        job = Job(task=task, repository=self.source, commit=entry.commit, folder=self.repository.folder, key=entry.key)
        attempt = Attempt(job, functools.partial(self._call, self.on_progress, task), on_warning=self._warn)
        has_started = False

        def store() -> None:
            awaits_check = attempt.turn_completed and attempt.report.status != "completed"
            self._call(self.journal.write, task, attrs.evolve(entry, report=attempt.report, awaits_check=awaits_check))

        try:
            async with self.slots:
                stored = earlier.report if earlier and earlier.awaits_check and self.executor is None else None
                if stored and (tip := await self.repository.tip(stored.branch)):
                    attempt.report, attempt.turn_completed = _unjudged(stored, attempt.report.id), True
                    has_started = True
                    attempt.on_progress("checking out")
                    return await check_again(self.repository, self.origin, tip, attempt)
                self.journal.write(task, entry)
                has_started = True
                if self.executor is None:
                    attempt.on_progress("checking out")
                    await run_in_worktree(self.repository, self.origin, branch_stem(self.name, task), attempt, store)
                else:
                    await self._adopt(attempt, *await self.executor(job, attempt.on_progress))
        except Exception as error:
            log.debug("The task %s failed", task.id, exc_info=True)
            reason = error if isinstance(error, HagicodeError) else f"{type(error).__name__}: {error}"
            attempt.report = failed(attempt.report, reason)
        finally:
            if has_started:
                store()
            self._deliver(attempt.report)

    def _warn(self, warning: str) -> None:
        if warning not in self.warned:
            self.warned.add(warning)
            log.warning("%s", warning)

    async def _adopt(self, attempt: Attempt, report: Report, patch: bytes) -> None:
        task, base = attempt.job.task, attempt.job.commit
        attempt.report = attrs.evolve(report, id=attempt.report.id, base=base, branch=None)
        with anyio.CancelScope(shield=True):
            if patch or report.status == "completed":
                commit = await self.repository.commit_patch(task, patch, base) if patch else base
                attempt.note(branch=await self.repository.new_branch(branch_stem(self.name, task), commit))

    def _deliver(self, report: Report) -> None:
        self.reports[report.id] = report
        self._call(self.on_report, report)

    def _call(self, function: Callable[..., object] | None, *arguments: object) -> None:
        """An exception here is no agent's fault: it stops the batch, and leaves `run_batch` bare."""
        try:
            if function is not None:
                function(*arguments)
        except Exception as error:
            self.problems.append(error)
            self.scope.cancel()


def _unjudged(report: Report, id: str) -> Report:
    verdict: dict[str, Any] = {"check_passed": None, "check_output": "", "error": None, "error_kind": None}
    return attrs.evolve(report, id=id, status="cancelled", from_earlier_run=True, **verdict)
