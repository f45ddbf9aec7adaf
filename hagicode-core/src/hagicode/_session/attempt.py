"""One prompt to one process. A turn takes another attempt after a relaunch, and to repair a typed result."""

import contextlib
import enum
import functools
from collections.abc import Sequence
from typing import Any

import anyio

from hagicode._contract.signals import Alarm, End, KeepAnswer, NextMessage, Preview, RestartMessage, Withdraw
from hagicode._contract.wire import Mapped
from hagicode._errors import HagicodeError
from hagicode._events import Event, Notice, PermissionRequest, QuestionRequest, ToolCall, TurnEnded
from hagicode._prompt import Prompt
from hagicode._results import TurnError, Usage
from hagicode._session.connection import Connection, Lost
from hagicode._session.conversation import Conversation
from hagicode._session.intents import completed
from hagicode._session.progress import CANCELLED, Progress
from hagicode._session.requests import Requests
from hagicode._session.setup import Setup
from hagicode._tasks import Detached
from hagicode._wire.jsonrpc import CallFailed

INTERRUPT_SECONDS = 0.9  # Leaves time to kill the tree within the promised second.


class Phase(enum.IntEnum):
    """An attempt only moves on, and may skip phases."""

    SENDING = enum.auto()
    """The driver is handing the prompt over."""
    RUNNING = enum.auto()
    """The CLI has it, and can be steered."""
    STOPPING = enum.auto()
    """The CLI has a second to confirm a stop."""
    ENDED = enum.auto()
    """The mapper gave `End`, the process is gone, or the driver refused the prompt."""


class Attempt:
    def __init__(
        self, conversation: Conversation, connection: Connection, setup: Setup, turn: Progress, requests: Requests
    ) -> None:
        self.phase = Phase.SENDING
        self.connection = connection
        self._conversation, self._link, self._setup = conversation, connection.link, setup
        self._turn, self._feed, self._clock, self._requests = turn, turn.feed, turn.clock, requests
        self._end: End | None = None
        self._refusal: HagicodeError | None = None
        self._refused_logins = 0
        self._alarms = {"idle"}
        self._heard_at = self._clock.now()

    async def run(self, prompt: Prompt) -> End:
        """Raises what the driver raised to refuse the prompt, such as `Relaunch`."""
        self._check_idle()
        self._link.listen(self)
        sending, stop = Detached(functools.partial(self._send, prompt)), None
        try:
            while self.phase < Phase.ENDED and self._turn.stop is None:
                await self._turn.changed.wait()
            if self.phase < Phase.ENDED:
                stop = self._turn.stop
                await self._halt(sending)
            await sending.wait(INTERRUPT_SECONDS)
        finally:
            self._move_on(Phase.ENDED)
            sending.cancel()
            for name in self._alarms:
                self._clock.clear(name)
        if self._refusal is not None:
            raise self._refusal
        self._conversation.has_history = True
        await self._dispose(stopped=stop is not None)
        if stop is None and self._end and self._end.error and self._end.error is self.connection.error:
            return End(await self.connection.with_version(self._end.error))
        return stop or self._end or CANCELLED

    async def steer(self, prompt: Prompt) -> None:
        try:
            await self.connection.drive(functools.partial(self.connection.driver.steer, prompt), passing=(CallFailed,))
        except Lost as lost:
            raise HagicodeError(f"The turn could not be steered: {lost.error.message}.") from None

    def note_taken(self) -> None:
        """The caller has read the backlog."""
        if self._link.flow.is_paused:
            self._heard_at = self._clock.now()
            self._link.flow.reconsider()

    # For the link.

    def note_read(self, size: int) -> None:
        self._heard_at = self._clock.now()
        self._feed.note_read(size)

    def wants_pause(self) -> bool:
        return self._feed.is_behind and self._turn.stop is None

    def accept_deltas(self, deltas: Sequence[Any]) -> None:
        self._feed.add_deltas(deltas)

    def accept(self, item: Mapped) -> None:
        match item:
            case PermissionRequest() | QuestionRequest() if self._turn.stop:
                self._link.refuse(item)
            case PermissionRequest() | QuestionRequest():
                self._requests.add(item, self._link)
            case Preview() if self._turn.stop:
                self._link.refuse(item.request)
            case Preview():
                self._requests.preview(item, self._link)
            case ToolCall():
                self._feed.add(completed(item, self._setup.options))
            case TurnEnded():
                pass  # Only the core ends a turn.
            case Event():
                self._feed.add(item)
                if isinstance(item, Notice) and item.status == 401:
                    self._count_refused_login(item)
            case Usage():
                self._turn.add_usage(item)
            case Withdraw():
                self._requests.withdraw(item.id, item.outcome)
            case NextMessage():
                self._feed.answer.next_message(continues=item.continues)
            case KeepAnswer():
                self._feed.answer.keep()
            case RestartMessage():
                self._feed.restart_message()
            case Alarm():
                self._alarms.add(name := f"provider {item.name}")
                ring = functools.partial(self._link.receive, [item.frame], 0, recorded=False)
                self._clock.set(name, item.seconds, ring)
            case End():
                self._end = item
                self._move_on(Phase.ENDED)

    # The phases.

    def _move_on(self, phase: Phase) -> None:
        if phase > self.phase:
            self.phase = phase
            if phase is Phase.ENDED:
                self._link.listen(None)
            self._turn.changed.fire()

    async def _send(self, prompt: Prompt) -> None:
        try:
            await self.connection.drive(functools.partial(self.connection.driver.prompt, prompt))
            return self._move_on(Phase.RUNNING)
        except Lost as lost:
            if self._end is None or self._end.retire:
                self._end = End(lost.error)
        except HagicodeError as error:
            self._refusal = error
        self._move_on(Phase.ENDED)

    async def _halt(self, sending: Detached) -> None:
        self._move_on(Phase.STOPPING)
        self._link.begin_stopping()
        if self._setup.provider.driver is None:
            return self.connection.kill()
        deadline = anyio.current_time() + INTERRUPT_SECONDS
        await sending.wait(INTERRUPT_SECONDS)
        if sending.done:
            with anyio.CancelScope(deadline=deadline), contextlib.suppress(Lost, HagicodeError):
                if self.phase is Phase.STOPPING:
                    await self.connection.drive(self.connection.driver.interrupt)
                while self.phase is Phase.STOPPING:
                    await self._turn.changed.wait()
                return
        self.connection.fail(TurnError("timeout", "The interrupt was not answered within a second"))

    async def _dispose(self, *, stopped: bool) -> None:
        connection = self.connection
        if self._setup.provider.driver is None:
            return await connection.close()
        if self._end is not None and self._end.retire and connection.usable:
            reason = self._end.error or TurnError("protocol", "The process can serve no further turn")
            if stopped:
                connection.fail(reason)
            else:
                connection.retire()
                self._conversation.on_fault(reason)
        if connection.error is not None:
            await connection.close()

    def _count_refused_login(self, notice: Notice) -> None:
        self._refused_logins += 1
        if self._refused_logins == 2:  # Some CLIs would retry for minutes.
            self._turn.request_stop(End(TurnError("auth", f"The model's endpoint refused the login: {notice.message}")))

    def _check_idle(self) -> None:
        if (limit := self._setup.options.idle_timeout) is None or self.phase is Phase.ENDED:
            return
        silent_for = 0 if self._link.flow.is_paused else self._clock.now() - self._heard_at
        if silent_for < limit:
            return self._clock.set("idle", limit - silent_for, self._check_idle)
        after = f"its last event, {self._feed.last_type}" if self._feed.last_type else "the prompt"
        self._turn.request_stop(End(TurnError("timeout", f"The agent was silent for {limit:g} s after {after}")))
