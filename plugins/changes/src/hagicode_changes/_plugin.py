"""The hooks behind `track_changes=`."""

import contextlib
import functools
import math
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

import hagicode
from hagicode import Event, Notice, Options, Provider, Unsupported, Usage
from hagicode.plugin import PluginOption, TurnControl, hookimpl
from hagicode_changes._errors import Untrackable, cause
from hagicode_changes._placeholders import placeholder_test
from hagicode_changes._undo import HANDLE, handle_for

if TYPE_CHECKING:
    from hagicode_changes._tracker import Tracker

_SHARE_OF_START_TIMEOUT = 0.8  # At the whole of it, the core would fail the turn.
_SECONDS_AFTER_A_STOP = 0.4
_FROM_THE_AGENT = (hagicode.TextDelta, hagicode.ThoughtDelta, hagicode.ToolCall, hagicode.PermissionRequest)


@hookimpl
def describe_options() -> list[PluginOption]:
    help = "Give each result the files that its turn changed, with diffs and an undo."
    return [PluginOption("track_changes", bool, help, per_lease=True, adjust=_checked)]


def _checked(provider: Provider, options: Options) -> Options:
    if options.plugin_options["track_changes"] and os.name != "posix":
        raise Unsupported("`track_changes` needs a POSIX system, which Windows is not. Leave it out, or use WSL 2.")
    return options


@hookimpl
def around_turn(turn: TurnControl, provider: Provider, options: Options) -> AbstractAsyncContextManager[None] | None:
    return _TrackedTurn(turn, provider, options).around() if options.plugin_options.get("track_changes") else None


class _TrackedTurn:
    def __init__(self, turn: TurnControl, provider: Provider, options: Options) -> None:
        self._turn, self._provider, self._folder = turn, provider, options.workdir
        self._seconds = (options.start_timeout or math.inf) * _SHARE_OF_START_TIMEOUT
        self._limiter = anyio.CapacityLimiter(2)  # The host's own threads must not make a stop wait.
        self._is_placeholder = placeholder_test(provider, options)
        self._problem: str | None = None
        self._was_heard = False

    @contextlib.asynccontextmanager
    async def around(self) -> AsyncIterator[None]:
        turn, session_id = self._turn, self._turn.session_id
        with contextlib.ExitStack() as stack:
            try:
                tracker = await anyio.to_thread.run_sync(
                    self._new_tracker, abandon_on_cancel=True, limiter=self._limiter
                )
                stack.callback(tracker.abandon)
                with anyio.move_on_after(self._seconds) as limit:
                    await self._attempt(functools.partial(tracker.begin, session_id))
            except anyio.get_cancelled_exc_class():
                self._give((), None)  # The prompt was never sent.
                raise
            if limit.cancelled_caught:
                self._problem = f"the first look took over {self._seconds:g} s; raise start_timeout"
            if has_failed := self._problem is not None:
                tracker.abandon()
                self._report(tracker)
            # A paragraph in front would turn a command for the CLI into text.
            if tracker.notes and not (turn.prompt.interpret and turn.prompt.text.lstrip().startswith(("/", "!"))):
                turn.prefix("\n".join(tracker.notes.values()))
                turn.watch(self._listen)
            yield
            try:
                if self._was_heard and turn.session_id == session_id:  # A fork leaves them to the original too.
                    with anyio.CancelScope(shield=True):
                        await anyio.to_thread.run_sync(tracker.forget_notes, limiter=self._limiter)
                if not has_failed:
                    await self._finish(tracker)
            finally:
                if not has_failed:
                    self._report(tracker)

    def _new_tracker(self) -> "Tracker":
        from hagicode_changes._tracker import Tracker  # noqa: PLC0415  (dulwich would hold up the event loop)

        return Tracker(self._folder, self._provider.name)

    def _listen(self, item: Event | Usage) -> None:
        self._was_heard = self._was_heard or isinstance(item, _FROM_THE_AGENT)

    async def _attempt(self, work: Callable[[], None]) -> None:
        try:
            await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._limiter)
        except (OSError, Untrackable) as error:
            self._problem = cause(error)

    async def _finish(self, tracker: "Tracker") -> None:
        async def settle_after_a_stop() -> None:
            while not self._turn.is_stopping:  # noqa: ASYNC110
                await anyio.sleep(0.05)
            await anyio.sleep(_SECONDS_AFTER_A_STOP)
            while tracker.findings is None:  # noqa: ASYNC110
                await anyio.sleep(0.01)
            group.cancel_scope.cancel()

        with anyio.move_on_after(self._seconds):
            async with anyio.create_task_group() as group:
                group.start_soon(settle_after_a_stop)
                await self._attempt(functools.partial(tracker.finish, self._is_placeholder))
                group.cancel_scope.cancel()

    def _report(self, tracker: "Tracker") -> None:
        if (findings := tracker.findings) is None:
            problem = self._problem or "there was no time left to look"
            return self._warn(f"The changes of this turn are not known, and cannot be undone: {problem}.")
        if not findings.is_complete and findings.changes:
            self._warn("Time ran out while changes were compared. Some lack a diff, and may only have been touched.")
        for warning in tuple(findings.warnings):
            self._warn(warning)
        changes = tuple(filter(None, findings.changes.values()))
        if findings.can_be_undone:
            self._give(changes, findings.record_id if changes or findings.is_complete else None)
        else:
            self._turn.add_to_result("changes", changes)

    def _give(self, changes: tuple[hagicode.FileChange, ...], record_id: str | None) -> None:
        self._turn.add_to_result("changes", changes)
        self._turn.add_to_result(HANDLE, handle_for(self._folder, record_id))

    def _warn(self, message: str) -> None:
        self._turn.emit(Notice("warning", message))
