"""One task in one checkout: the setup, the turn, a snapshot of its work, then the check."""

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
from hagicode_fanout import _node_modules, _submodules
from hagicode_fanout._checkout import Checkout
from hagicode_fanout._environment import Environment, Variables, given_environment
from hagicode_fanout._origin import Origin
from hagicode_fanout._preflight import missing_in, refuse_to_judge
from hagicode_fanout._reports import Report, failed
from hagicode_fanout._sandboxes import Sandboxes
from hagicode_fanout._tasks import Job

# The quotes in an argument are escaped in a way that cmd.exe does not know, so Python hands it the line as it is.
_THROUGH_CMD = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1], shell=True))"
_SHELL = [sys.executable, "-I", "-S", "-c", _THROUGH_CMD] if sys.platform == "win32" else ["/bin/sh", "-c"]
_OUTPUT_CHARACTERS = 4000
_SETUP_LINES = 5
_MOST_WARNINGS = 5
_WARNING_CHARACTERS = 1000


@attrs.define
class Attempt:
    """`report` is always up to date, and says `cancelled` until there is an outcome.

    `tree` is the work as it was when the turn ended. With `turn_completed`, only the check is left to do.
    """

    job: Job
    on_progress: Callable[[str], None]
    on_event: Callable[[Event], None] | None = None
    on_warning: Callable[[str], None] | None = None
    report: Report = attrs.field(init=False)
    tree: str | None = attrs.field(default=None, init=False)
    turn_completed: bool = attrs.field(default=False, init=False)
    _cwd: Path = attrs.field(init=False)
    _env: Variables = attrs.field(init=False, repr=False)
    _sandboxes: Sandboxes = attrs.field(init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        task = self.job.task
        self.report = Report(id=task.id or "", provider=task.provider, status="cancelled", base=self.job.commit)

    def note(self, **facts: Any) -> None:
        self.report = attrs.evolve(self.report, **facts)

    async def prepare(self, checkout: Checkout, origin: Origin, may_fetch: Callable[[str], bool] | None = None) -> None:
        task, self._cwd = self.job.task, (checkout.folder / self.job.folder).resolve()
        warnings = await _submodules.fill(checkout.git, checkout.base, next(iter(origin.roots), None), may_fetch)
        if not (self._cwd.is_relative_to(checkout.folder) and self._cwd.is_dir()):
            raise InvalidOption(f"The commit has no folder {self.job.folder!r}. Commit it, or name another.")
        environment = Environment(task, origin, checkout.folder, self._cwd)
        self._sandboxes = Sandboxes(environment)
        if task.setup:
            self.on_progress("setting up")
            has_passed, output = await self._shell("setup", task.setup, environment.for_setup())
            if not has_passed:
                raise HagicodeError(
                    "\n".join(
                        ["The setup failed.", *self.report.warnings, *output.strip().splitlines()[-_SETUP_LINES:]]
                    )
                )
        if await _node_modules.bring(origin, checkout.folder) or task.setup:
            await checkout.note_prepared()
        self._env = environment.for_work()
        if task.check:
            path = self._env.get("PATH") or given_environment(task)["PATH"]
            launcher = self._sandboxes.launcher(self._warn)  # The setup may have made the Python that is asked.
            await refuse_to_judge(origin, task.check, self.job.folder, path, launcher and self._cwd, launcher)
            warnings += [] if self.turn_completed else missing_in(self._cwd, task.check, path)
        for warning in warnings:
            self._warn(warning)
            if self.on_warning is not None:
                self.on_warning(warning)

    async def work(self, checkout: Checkout) -> None:
        try:
            has_completed = await self._turn()
        finally:
            with anyio.CancelScope(shield=True):
                await self._snapshot(checkout)
        self.turn_completed = has_completed and self.tree is not None

    async def judge(self) -> None:
        if check := self.job.task.check:
            self.on_progress("checking")
            has_passed, output = await self._shell("check", check, self._env)
            self.note(check_passed=has_passed, check_output=output)
        self.note(status="completed")

    async def _turn(self) -> bool:
        task, turn, started = self.job.task, None, time.monotonic()
        self.on_progress("starting")
        try:
            options = {**self._sandboxes.agent_options(), "cwd": self._cwd, "env": self._env}
            async with hagicode.open_session(task.provider, **options) as session, session.stream(task.prompt) as turn:
                self.on_progress("working")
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
                self.on_progress(f"using {event.name[:80]}")
            case hagicode.Notice(kind="retry"):
                self.on_progress("retrying")
            case hagicode.Notice(kind="warning"):
                self._warn(event.message)
            case hagicode.RequestResolved(outcome="denied"):
                self.note(denied=self.report.denied + 1)
        if self.on_event is not None:
            self.on_event(event)

    def _warn(self, message: str) -> None:
        if len(self.report.warnings) < _MOST_WARNINGS:
            # At a word's end, so that no key is cut in two and escapes masking.
            warning = textwrap.shorten(message, _WARNING_CHARACTERS, break_on_hyphens=False)
            self.note(warnings=tuple(dict.fromkeys([*self.report.warnings, warning])))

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

    async def _shell(self, role: str, command: str, env: Variables) -> tuple[bool, str]:
        task, tail = self.job.task, ""

        def keep(_stream: str, text: str) -> None:
            nonlocal tail
            tail = (tail + text)[-2 * _OUTPUT_CHARACTERS :]

        result = await run_command(
            [*_SHELL, command],
            cwd=self._cwd,
            env=env,
            inherit_env=task.options.get("inherit_env", True),
            timeout=task.check_timeout,
            on_output=keep,
            capture=False,
            launcher=self._sandboxes.launcher(self._warn),
        )
        if len(tail) > _OUTPUT_CHARACTERS:
            # At a word's start, so that no key is cut in two and escapes masking.
            tail = "".join(tail[-_OUTPUT_CHARACTERS:].split(maxsplit=1)[1:])
        if result.status == "timed_out":
            tail += f"\nThe {role} took longer than {task.check_timeout:g} s."
        return result.status == "completed", tail


def unsaved(report: Report, error: object, folder: Path) -> Report:
    return failed(report, f"{error} The work is kept in {folder}.", "unsaved")
