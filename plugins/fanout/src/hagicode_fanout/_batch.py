"""Runs tasks side by side, and gives each exactly one report."""

import functools
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import anyio
import attrs

from hagicode import HagicodeError, InvalidOption
from hagicode.plugin import load_provider
from hagicode_fanout._attempt import Attempt
from hagicode_fanout._journal import Entry, Journal, open_journal
from hagicode_fanout._limits import Limits
from hagicode_fanout._reports import Report, failed
from hagicode_fanout._repository import Repository
from hagicode_fanout._tasks import CHECK_SECONDS, Executor, Job, Task, tasks_for, with_ids
from hagicode_fanout._worktrees import run_in_worktree, tidy_abandoned

log = logging.getLogger("hagicode")

_LOCAL_CONCURRENCY = 4
_REMOTE_CONCURRENCY = 100


async def fan_out(
    prompt: str,
    agents: Iterable[str | Mapping[str, Any]],
    *,
    check: str | None = None,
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
        tasks_for(prompt, agents, check=check, check_timeout=check_timeout, **options),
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

    With a `name`, tasks that completed in an earlier run are not done again. The callbacks are plain functions that
    must not block; `on_report` gets each task's report once, also when this call is cancelled.
    """
    tasks = with_ids(tasks)
    if concurrency is None:
        concurrency = _REMOTE_CONCURRENCY if executor else _LOCAL_CONCURRENCY
    if not isinstance(concurrency, int) or concurrency < 1:
        raise InvalidOption(f"`concurrency` is {concurrency!r}; give a whole number of 1 or more.")
    for task in [] if executor else tasks:  # A misspelt name should cost nothing.
        load_provider(task.provider, task.options.get("plugins") or ())
    for task in tasks:  # Nor should a bad rule.
        Limits.taken_from(task.provider, task.options)
    repository = await Repository.open(cwd, base)
    with open_journal(repository.common_dir, name) as journal:
        entries = [journal.read(task) for task in tasks]
        await tidy_abandoned(repository)
        batch = _Batch(
            name or f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}",
            repository,
            await repository.source() if executor else str(repository.git.folder),
            journal,
            anyio.Semaphore(concurrency),
            executor,
            on_progress,
            on_report,
        )
        async with anyio.create_task_group() as group:
            batch.scope = group.cancel_scope
            for task, entry in zip(tasks, entries, strict=True):
                group.start_soon(batch.do, task, entry)
    if batch.problems:
        raise batch.problems[0]
    return [batch.reports[task.id] for task in tasks]


@attrs.define
class _Batch:
    name: str
    repository: Repository
    source: str
    journal: Journal
    slots: anyio.Semaphore
    executor: Executor | None
    on_progress: Callable[[Task, str], object] | None
    on_report: Callable[[Report], object] | None
    scope: anyio.CancelScope = attrs.field(init=False)
    reports: dict[str | None, Report] = attrs.field(factory=dict)
    problems: list[Exception] = attrs.field(factory=list)

    async def do(self, task: Task, earlier: Entry | None) -> None:
        if earlier and earlier.report and earlier.report.status == "completed":
            return self._deliver(attrs.evolve(earlier.report, from_earlier_run=True))
        may_still_run = earlier is not None and earlier.report is None and self.executor is not None
        entry = earlier if earlier and may_still_run else Entry(uuid.uuid4().hex, self.repository.commit)
        job = Job(task=task, repository=self.source, commit=entry.commit, folder=self.repository.folder, key=entry.key)
        on_progress = functools.partial(self._call, self.on_progress, task)
        attempt, has_started = Attempt(job, on_progress), False
        try:
            async with self.slots:
                self.journal.write(task, entry)
                has_started = True
                if self.executor is None:
                    on_progress("checking out")
                    await run_in_worktree(self.repository, self.name, attempt)
                else:
                    await self._adopt(attempt, *await self.executor(job, on_progress))
        except Exception as error:
            log.debug("The task %s failed", task.id, exc_info=True)
            reason = error if isinstance(error, HagicodeError) else f"{type(error).__name__}: {error}"
            attempt.report = failed(attempt.report, reason)
        finally:
            if has_started:
                self._call(self.journal.write, task, attrs.evolve(entry, report=attempt.report))
            self._deliver(attempt.report)

    async def _adopt(self, attempt: Attempt, report: Report, patch: bytes) -> None:
        task, base = attempt.job.task, attempt.job.commit
        attempt.report = attrs.evolve(report, id=attempt.report.id, base=base, branch=None)
        with anyio.CancelScope(shield=True):
            if patch or report.status == "completed":
                commit = await self.repository.commit_patch(task, patch, base) if patch else base
                attempt.note(branch=await self.repository.new_branch(self.name, task, commit))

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
