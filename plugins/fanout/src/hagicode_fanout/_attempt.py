"""One task in one checkout: the turn, a snapshot of its work, then the check."""

import os
import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
import attrs

import hagicode
from hagicode import Event, HagicodeError, InvalidOption, Result, TurnFailed
from hagicode.process import run_command
from hagicode_fanout._git import NO_REPOSITORY, Checkout
from hagicode_fanout._reports import Report, failed
from hagicode_fanout._tasks import Job

_CHECK_OUTPUT_CHARACTERS = 4000
_MOST_WARNINGS = 5
_WARNING_CHARACTERS = 1000


class Attempt:
    """`report` is always up to date, and says `cancelled` until there is an outcome. `tree` is the saved work."""

    def __init__(
        self, job: Job, on_progress: Callable[[str], None], on_event: Callable[[Event], None] | None = None
    ) -> None:
        self.job, self._task, self._on_progress, self._on_event = job, job.task, on_progress, on_event
        self.report = Report(id=job.task.id or "", provider=job.task.provider, status="cancelled", base=job.commit)
        self.tree: str | None = None
        self._env = {**NO_REPOSITORY, **(job.task.options.get("env") or {})}

    def note(self, **facts: Any) -> None:
        self.report = attrs.evolve(self.report, **facts)

    async def run(self, checkout: Checkout) -> None:
        cwd = (checkout.folder / self.job.folder).resolve()
        try:
            completed = await self._turn(checkout, cwd)
        finally:
            with anyio.CancelScope(shield=True):
                await self._snapshot(checkout)
        if completed and self.tree:
            if self._task.check:
                await self._check(self._task.check, cwd)
            self.note(status="completed")

    async def _turn(self, checkout: Checkout, cwd: Path) -> bool:
        task, turn, started = self._task, None, time.monotonic()
        self._on_progress("starting")
        try:
            if not (cwd.is_relative_to(checkout.folder.resolve()) and cwd.is_dir()):
                raise InvalidOption(f"The commit has no folder {self.job.folder!r}. Commit it, or name another.")
            options = {**task.options, "cwd": cwd, "env": self._env}
            async with hagicode.open_session(task.provider, **options) as session, session.stream(task.prompt) as turn:
                self._on_progress("working")
                async for event in turn:
                    self._watch(event)
        except TurnFailed as failure:
            self._take(failure.result)
        except HagicodeError as error:
            self.report = failed(self.report, error)
        finally:
            self.note(seconds=round(time.monotonic() - started, 3))
            if turn is not None and self.report.error is None:
                self._take(turn.result)
        return turn is not None and self.report.error is None and turn.result.status == "completed"

    def _watch(self, event: Event) -> None:
        match event:
            case hagicode.ToolCall():
                self._on_progress(f"using {event.name[:80]}")
            case hagicode.Notice(kind="retry"):
                self._on_progress("retrying")
            case hagicode.Notice(kind="warning") if len(self.report.warnings) < _MOST_WARNINGS:
                # At a word's end, so that no key is cut in two and escapes masking.
                warning = textwrap.shorten(event.message, _WARNING_CHARACTERS, break_on_hyphens=False)
                self.note(warnings=tuple(dict.fromkeys([*self.report.warnings, warning])))
            case hagicode.RequestResolved(outcome="denied"):
                self.note(denied=self.report.denied + 1)
        if self._on_event is not None:
            self._on_event(event)

    def _take(self, result: Result) -> None:
        self.note(text=result.text, session_id=result.session_id, usage=result.usage, stop_reason=result.stop_reason)
        if result.error is not None:
            self.report = failed(self.report, TurnFailed(result), result.error.kind)

    async def _snapshot(self, checkout: Checkout) -> None:
        try:
            self.tree, changes = await checkout.snapshot()
            self.note(changes=changes)
        except (HagicodeError, OSError) as error:
            self.report = unsaved(self.report, error, checkout.folder)

    async def _check(self, check: str, cwd: Path) -> None:
        self._on_progress("checking")
        tail = ""

        def keep(_stream: str, text: str) -> None:
            nonlocal tail
            tail = (tail + text)[-2 * _CHECK_OUTPUT_CHARACTERS :]

        shell = [os.environ.get("COMSPEC", "cmd.exe"), "/d", "/c"] if sys.platform == "win32" else ["/bin/sh", "-c"]
        result = await run_command(
            [*shell, check],
            cwd=cwd,
            env=self._env,
            inherit_env=self._task.options.get("inherit_env", True),
            timeout=self._task.check_timeout,
            on_output=keep,
            capture=False,
        )
        if len(tail) > _CHECK_OUTPUT_CHARACTERS:
            # At a word's start, so that no key is cut in two and escapes masking.
            tail = "".join(tail[-_CHECK_OUTPUT_CHARACTERS:].split(maxsplit=1)[1:])
        if result.status == "timed_out":
            tail += f"\nThe check took longer than {self._task.check_timeout:g} s."
        self.note(check_passed=result.status == "completed", check_output=tail)


def unsaved(report: Report, error: object, folder: Path) -> Report:
    return failed(report, f"{error} The work is kept in {folder}.", "unsaved")
