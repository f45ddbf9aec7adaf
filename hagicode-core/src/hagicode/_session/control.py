"""The plugins' side of a turn: their `TurnControl`, and what `around_turn` opened."""

import os
from collections.abc import Callable
from typing import Any

import anyio
import attrs

from hagicode._contract.signals import End
from hagicode._errors import UsageError
from hagicode._events import Event, Notice, PermissionRequest, QuestionRequest, RequestResolved, TurnEnded
from hagicode._prompt import Prompt
from hagicode._results import FileChange, StopReason, TurnError, Usage
from hagicode._session.conversation import Conversation
from hagicode._session.ending import judged
from hagicode._session.progress import CANCELLED, Progress
from hagicode._session.setup import Setup
from hagicode._session.supervisor import Supervisor

_STOP_SECONDS = 0.85  # From the stop, so that unwinding what is late still fits into the promised second.
_LEAST_SECONDS = 0.1


class Control:
    """`TurnControl` documents the plugins' methods."""

    def __init__(self, setup: Setup, turn: Progress, prompt: Prompt, conversation: Conversation) -> None:
        self.id, self.prompt = os.urandom(16).hex(), prompt
        self.extras: dict[str, Any] = {}
        self.changes: tuple[FileChange, ...] | None = None
        self._setup, self._turn, self._conversation = setup, turn, conversation
        self._hooks = Supervisor()
        self._hooks.on_crash = self.crash
        self._is_sent = self._is_over = False
        self._usage: Usage | None = None
        self._stop_reason: StopReason | None = None
        self._verdict: End | None = None
        self._leaving = anyio.CancelScope()
        self._usage_watchers: list[Callable[[Usage], None]] = []
        turn.on_stop.append(self._hurry)
        turn.on_usage.append(self._pass_on)

    @property
    def session_id(self) -> str | None:
        return self._conversation.id

    @property
    def usage(self) -> Usage:
        return self._turn.usage if self._usage is None else self._usage

    @property
    def is_stopping(self) -> bool:
        return self._turn.stop is not None

    def prefix(self, text: str) -> None:
        if self._is_sent:
            raise UsageError("The prompt has been sent. Prefix it while `around_turn` is being entered.")
        self.prompt = attrs.evolve(self.prompt, text=f"{text}\n\n{self.prompt.text}")

    def watch(self, function: Callable[[Event | Usage], object]) -> None:
        def guarded(item: Event | Usage) -> None:
            try:
                if not self._is_over:
                    function(item)
            except Exception as error:
                self.crash(error)

        self._turn.feed.watch(guarded)
        self._usage_watchers.append(guarded)

    def emit(self, event: Event) -> None:
        if isinstance(event, PermissionRequest | QuestionRequest | RequestResolved | TurnEnded):
            raise UsageError(f"Only the core gives {type(event).__name__}.")
        if isinstance(event, Notice):
            event = attrs.evolve(event, message=self._setup.diagnostics().clean(event.message))
        if not self._is_over:
            self._turn.feed.add(event)

    def add_to_result(self, name: str, value: Any) -> None:
        if name == "changes" and isinstance(value, tuple) and all(isinstance(item, FileChange) for item in value):
            self.changes = value
        else:
            self.extras[name] = value

    def replace_usage(self, usage: Usage) -> None:
        before, self._usage = attrs.asdict(self._usage or Usage()), usage
        added = Usage(**{name: now and now - (before[name] or 0) for name, now in attrs.asdict(usage).items()})
        for watcher in self._usage_watchers:
            watcher(added)

    def replace_stop_reason(self, reason: StopReason) -> None:
        self._stop_reason = reason

    def stop(self, reason: StopReason | None = None, message: str = "") -> None:
        if reason is None or reason == "end":
            return self._turn.request_stop(CANCELLED)
        error = TurnError("model", self._setup.diagnostics().clean(message)) if message else None
        self._fail(judged(End(error, stop_reason=reason)))

    # For the core.

    def crash(self, error: Exception) -> None:
        diagnostics = self._setup.diagnostics()
        self._fail(End(diagnostics.complete(diagnostics.of_exception(error))))

    async def enter(self) -> None:
        """A plugin's `UsageError` is the caller's; anything else that goes wrong stops the turn."""
        setup = self._setup
        try:
            managers = setup.hook.around_turn(turn=self, provider=setup.provider, options=setup.options)
            if managers and self._turn.stop is None:
                with self._turn.until_stopped(), anyio.move_on_after(setup.options.start_timeout) as limit:
                    for manager in managers:
                        await self._hooks.enter(manager)
                if limit.cancelled_caught:
                    self._time_out("prepare")
        except UsageError:
            raise
        except Exception as error:
            self.crash(error)
        finally:
            self._is_sent = True

    async def leave(self, end: End) -> End:
        """Gives `end` as the plugins left it."""
        now = anyio.current_time()
        if self._turn.stop is not None:
            self._leaving.deadline = max(self._leaving.deadline, now + _LEAST_SECONDS)
        elif (seconds := self._setup.options.start_timeout) is not None:
            self._leaving.deadline = now + seconds
        if not await self._hooks.leave(self._leaving):
            if self._turn.stop is None:
                self._time_out("finish")
            self.emit(Notice("warning", "A plugin did not finish its part of the turn in time, and was cancelled."))
            if end.error is None:  # What it would have said of the turn is unknown.
                end = self._turn.stop or end
        self._is_over = True
        if self._verdict is not None and end.error is None:
            return self._verdict
        if self._stop_reason is None or end.cancelled or (end.error and end.error.kind != "model"):
            return end
        if end.error is not None and self._stop_reason == "end":
            return end
        return judged(attrs.evolve(end, stop_reason=self._stop_reason))

    def _pass_on(self, added: Usage) -> None:
        for watcher in self._usage_watchers if self._usage is None else ():
            watcher(added)

    def _fail(self, end: End) -> None:
        """Counts even if the CLI has just completed the turn."""
        self._verdict = self._verdict or end
        self._turn.request_stop(end)

    def _time_out(self, verb: str) -> None:
        seconds = self._setup.options.start_timeout
        self._fail(End(TurnError("timeout", f"A plugin did not {verb} the turn in {seconds:g} s")))

    def _hurry(self) -> None:
        self._leaving.deadline = min(self._leaving.deadline, anyio.current_time() + _STOP_SECONDS)
