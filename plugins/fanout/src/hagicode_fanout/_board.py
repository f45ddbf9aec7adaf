"""A batch on the terminal: a live table while it runs, then the report and what to do with it."""

import shlex
import time
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hagicode_console import printable
from hagicode_fanout._reports import Report, winner
from hagicode_fanout._tasks import Task

_COLUMNS = ("TASK", "PROVIDER", "STATUS", "CHECK", "CHANGES", "TIME", "TOKENS", "COST")
_STYLES = {"completed": "green", "passed": "green", "failed": "red", "cancelled": "yellow", "waiting": "dim"}
_WHAT_HELPS = {
    "ask": "--permissions edits lets edits through, and --allow 'run(pytest *)' a command; --permissions allow, all.",
    "edits": "--allow 'run(pytest *)' lets a command through; --permissions allow, all that no rule refuses.",
    "allow": "A rule refused them: see --deny, and the task's own rules.",
}
_CHECK_LINES = 5


def _line(text: str) -> str:
    return printable(" ".join(text.split()))


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*(Text(_line(cell), _STYLES.get(cell, "")) for cell in row))
    return table


def _cells(report: Report) -> list[str]:
    changes, usage = report.changes, report.usage
    counts = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
    tokens = [count for count in counts if count is not None]
    files = f"{changes.files} file{'s' * (changes.files != 1)}"
    return [
        report.id,
        report.provider,
        report.status,
        {True: "passed", False: "failed", None: "-"}[report.check_passed],
        f"{files} +{changes.insertions} -{changes.deletions}" if changes.files else "none",
        f"{report.seconds:.1f}s",
        f"{sum(tokens):,}" if tokens else "-",
        "-" if usage.cost is None else f"${usage.cost:.4f}",
    ]


class Board:
    """Rich draws it from a thread of its own, so the dictionaries only ever gain keys."""

    def __init__(self, tasks: Sequence[Task], console: Console) -> None:
        self._tasks, self._console = tasks, console
        self._doing: dict[str | None, tuple[str, float]] = {}
        self._reports: dict[str | None, Report] = {}

    @property
    def reports(self) -> list[Report]:
        return [self._reports[task.id] for task in self._tasks if task.id in self._reports]

    def on_progress(self, task: Task, doing: str) -> None:
        if task.id not in self._doing and not self._console.is_terminal:
            self._console.print(f"{_line(task.id or '')}: started")
        self._doing[task.id] = (doing, self._doing.get(task.id, ("", time.monotonic()))[1])

    def on_report(self, report: Report) -> None:
        self._reports[report.id] = report
        if report.id in self._doing and not self._console.is_terminal:
            self._console.print(f"{_line(report.id)}: {report.status}")

    def __rich__(self) -> Table:
        shown, room = self._tasks, max(1, self._console.height - 4)
        if len(shown) > room:  # Running tasks first, then the waiting ones.
            shown = sorted(shown, key=lambda task: (task.id in self._reports, task.id not in self._doing))[:room]
        table = _table(_COLUMNS, map(self._row, shown))
        table.caption, table.caption_justify = f"{len(self._reports)} of {len(self._tasks)} done", "left"
        return table

    def _row(self, task: Task) -> list[str]:
        if task.id in self._reports:
            return _cells(self._reports[task.id])
        if task.id not in self._doing:
            return [task.id or "", task.provider, "waiting"]
        doing, since = self._doing[task.id]
        return [task.id or "", task.provider, doing, "", "", f"{time.monotonic() - since:.0f}s"]


def summary(reports: Sequence[Report]) -> Table:
    return _table(_COLUMNS, map(_cells, reports))


def troubles(reports: Sequence[Report], tasks: Sequence[Task]) -> Iterator[str]:
    warned: dict[str, list[str]] = {}
    for report in reports:
        for warning in report.warnings:
            warned.setdefault(warning, []).append(_line(report.id))
    for warning, (first, *others) in warned.items():
        yield f"Warning for {first}{f' and {len(others)} more' if others else ''}: {_line(warning)}"
    for report in reports:
        if report.error:
            yield f"{_line(report.id)}: {_line(report.error)}"
        elif report.check_passed is False:
            yield f"{_line(report.id)}: the check failed."
            yield from (f"    {printable(line)}" for line in report.check_output.strip().splitlines()[-_CHECK_LINES:])
    yield from _denials(reports, tasks)
    if earlier := sum(report.from_earlier_run for report in reports):
        yield f"{earlier} of {len(reports)} had finished in an earlier run. Another --name starts afresh."


def _denials(reports: Sequence[Report], tasks: Sequence[Task]) -> Iterator[str]:
    permissions = {task.id: str(task.options.get("permissions") or "ask").lower() for task in tasks}
    refused = [report for report in reports if report.denied]
    for report in refused:
        count = "1 request was" if report.denied == 1 else f"{report.denied} requests were"
        yield f"{_line(report.id)}: {'' if report.changes.files else 'Nothing changed, and '}{count} denied."
    yield from dict.fromkeys(_WHAT_HELPS[permissions[report.id]] for report in refused)


def advice(reports: Sequence[Report], cwd: str | None, *, is_contest: bool) -> Iterator[str]:
    def git(*words: str | None) -> str:
        return printable(shlex.join(["git", *(["-C", cwd] if cwd else []), *filter(None, words)]))

    best = winner(reports) if is_contest else None
    if best is not None:
        yield f"Winner: {_line(best.id)}, the smallest change that passed the check."
        yield f"  See it:  {git('show', best.branch)}"
        yield f"  Take it: {git('merge', best.branch)}"
    elif is_contest and any(report.check_passed is not None for report in reports):
        yield "No change passed the check."
    if others := [report for report in reports if report.branch and report.changes.files and report is not best]:
        yield "The other changes:" if best else "To take a change:"
        for report in others:
            remark = (
                "" if report.succeeded else f"  # {'check failed' if report.check_passed is False else report.status}"
            )
            yield f"  {git('merge', report.branch)}{remark}"
