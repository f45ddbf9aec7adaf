"""Takes one turn from its prompt to its result."""

import contextlib
import contextvars
import functools
from collections.abc import Sequence
from typing import Any

import anyio
import attrs

from hagicode._answers import Answers, Decision
from hagicode._contract.driver import Relaunch
from hagicode._contract.extras import OutputType
from hagicode._contract.signals import Alarm, End, Mapped, NextMessage, RestartMessage, Withdraw
from hagicode._errors import HagicodeError, UsageError
from hagicode._events import Event, Notice, PermissionRequest, QuestionRequest, TurnEnded
from hagicode._prompt import Prompt
from hagicode._results import Result, Status, TurnError, Usage
from hagicode._session.clock import TurnClock
from hagicode._session.connection import Connection, Lost
from hagicode._session.conversation import Conversation
from hagicode._session.ending import judged
from hagicode._session.feed import Feed
from hagicode._session.requests import Requests
from hagicode._session.setup import Setup
from hagicode._tasks import Detached, Signal
from hagicode._wire.jsonrpc import CallFailed

INTERRUPT_SECONDS = 0.9  # Leaves time to kill the tree within the promised second.

_CANCELLED = End(cancelled=True)


class Runner:
    """Created by whoever holds the conversation's turn slot, which it gives back at the end."""

    def __init__(
        self,
        conversation: Conversation,
        setup: Setup,
        prompt: Prompt,
        *,
        output: OutputType | None,
        timeout: float | None,
        buffered: bool,
    ) -> None:
        self.result: Result | None = None
        self.misuse: UsageError | None = None
        self.feed = Feed(setup.hook.watch_turn(provider=setup.provider, options=setup.options), buffered=buffered)
        self._conversation, self._setup, self._output_type = conversation, setup, output
        self._clock = TurnClock()
        self._requests = Requests(setup, self._clock, self.feed.add)
        self._connection: Connection | None = None
        self._connecting = anyio.CancelScope()
        self._sending: Detached | None = None
        self._changed = Signal()
        self._end: End | None = None
        self._stop: End | None = None
        self._raised: HagicodeError | None = None
        self._usage = Usage()
        self._refusals = 0
        self._heard_at = self._clock.now()
        timed_out = TurnError("timeout", f"The turn took longer than {timeout or 0:g} s")
        self._clock.set("timeout", timeout, functools.partial(self._request_stop, End(timed_out)))
        conversation.turn, conversation.context = self, contextvars.copy_context()
        self._task = Detached(functools.partial(self._run, prompt))

    # For the caller.

    async def interrupt(self) -> None:
        self._request_stop(_CANCELLED)
        await self._task.wait()

    async def steer(self, prompt: Prompt) -> None:
        while self.result is None and (self._sending is None or not self._sending.done):
            await self._changed.wait()  # The CLI must have the prompt first.
        if (connection := self._connection) is None or self._end or self._stop or self.result:
            raise UsageError("The turn has ended, so it cannot be steered. Send the text as a new turn.")
        try:
            await connection.drive(functools.partial(connection.driver.steer, prompt), passing=(CallFailed,))
        except Lost as lost:
            raise HagicodeError(f"The turn could not be steered: {lost.error.message}.") from None

    def answer(self, request_id: str, answer: Decision | Answers) -> bool:
        return self._requests.answer(request_id, answer)

    def take(self) -> list[Event]:
        taken = self.feed.take()
        if self._connection is not None and self._connection.link.paused:
            self._heard_at = self._clock.now()
            self._connection.link.may_read.fire()
        return taken

    # For the link.

    def note_read(self, size: int) -> None:
        self._heard_at = self._clock.now()
        self.feed.note_read(size)

    def wants_pause(self) -> bool:
        return self.feed.is_behind and self._stop is None

    def accept_deltas(self, deltas: Sequence[Any]) -> None:
        self.feed.add_deltas(deltas)

    def accept(self, item: Mapped) -> None:
        assert self._connection is not None
        link = self._connection.link
        match item:
            case PermissionRequest() | QuestionRequest() if self._stop:
                link.refuse(item)
            case PermissionRequest() | QuestionRequest():
                self._requests.add(item, link)
            case TurnEnded():
                pass  # Only the core ends a turn.
            case Event():
                self.feed.add(item)
                if isinstance(item, Notice) and item.status == 401:
                    self._count_refusal(item)
            case Usage():
                self._usage += item
            case Withdraw():
                self._requests.close(item.id, item.outcome)
            case NextMessage():
                self.feed.answer.next_message(continues=item.continues)
            case RestartMessage():
                self.feed.restart_message()
            case Alarm():
                ring = functools.partial(link.receive, [item.frame], 0, recorded=False)
                self._clock.set(f"provider {item.name}", item.seconds, ring)
            case End():
                self._end = item
                link.listen(None)
                self._changed.fire()

    def _count_refusal(self, notice: Notice) -> None:
        self._refusals += 1
        if self._refusals == 2:  # Some CLIs would retry for minutes.
            self._request_stop(End(TurnError("auth", f"The model's endpoint refused the login: {notice.message}")))

    # The turn itself.

    def _request_stop(self, reason: End) -> None:
        if self._stop is None:
            self._stop = reason
            self._connecting.cancel()
            self._requests.withdraw_all()
            self._changed.fire()

    def _check_idle(self) -> None:
        if (limit := self._setup.options.idle_timeout) is None:
            return
        reading_paused = self._connection is not None and self._connection.link.paused
        silent_for = 0 if reading_paused or self._end else self._clock.now() - self._heard_at
        if silent_for < limit:
            return self._clock.set("idle", limit - silent_for, self._check_idle)
        after = f"its last event, {self.feed.last_type}" if self.feed.last_type else "the prompt"
        self._request_stop(End(TurnError("timeout", f"The agent was silent for {limit:g} s after {after}")))

    async def _run(self, prompt: Prompt) -> None:
        end = End(TurnError("crashed", "The event loop shut down during the turn"))
        try:
            wanted = self._output_type
            end = await (self._exchange(prompt) if wanted is None else self._exchange_typed(prompt, wanted))
        except UsageError as error:
            self.misuse = error
            end = End(TurnError("protocol", str(error)))
        except Exception as error:
            end = End(TurnError("protocol", f"A plugin raised {type(error).__name__}"))
            raise
        finally:
            try:
                await self._requests.finish()
                await self._clock.stop()
            finally:
                self._finish(end)

    def _finish(self, end: End) -> None:
        error = end.error
        if error is not None and self._connection is not None:
            error = self._connection.link.diagnostics.complete(error)
        status: Status = "failed" if error else "cancelled" if end.cancelled else "completed"
        self.feed.close_calls()
        self.result = Result(
            status=status,
            text=self.feed.answer.text,
            output=end.output if self._output_type and status == "completed" else None,
            session_id=self._conversation.id,
            usage=self._usage,
            error=error,
            stop_reason=end.stop_reason,
        )
        self.feed.add(TurnEnded(self.result))
        self._conversation.turn = None
        self._conversation.turn_slot.release()
        self._changed.fire()

    async def _exchange_typed(self, prompt: Prompt, wanted: OutputType) -> End:
        if "native_output" in self._setup.provider.capabilities:
            prompt = attrs.evolve(prompt, schema=wanted.schema)
        else:
            prompt = attrs.evolve(prompt, text=wanted.ask(prompt.text))
        for is_repair in (False, True):
            end = await self._exchange(prompt)
            if end.error or end.cancelled:
                return end
            try:
                return attrs.evolve(end, output=wanted.parse(self.feed.answer.text, end.output))
            except UsageError:
                raise
            except ValueError as error:
                problem = str(error)
            if not is_repair:
                self.feed.add(Notice("retry", f"The answer does not fit the schema: {problem}"))
                self.feed.answer.next_message()
                prompt = Prompt(wanted.repair(problem), schema=prompt.schema)
        return End(TurnError("invalid_output", f"The answer does not fit the schema: {problem}"))

    async def _exchange(self, prompt: Prompt) -> End:
        try:
            try:
                return await self._attempt(prompt)
            except Relaunch as relaunch:
                self._conversation.relaunch(relaunch.changes)
            return await self._attempt(prompt)
        except Relaunch as relaunch:
            return End(TurnError("protocol", str(relaunch)))
        except Lost as lost:
            return End(lost.error)

    async def _attempt(self, prompt: Prompt) -> End:
        self._clock.set("idle", None, self._check_idle)
        if self._stop is None:
            with anyio.CancelScope() as self._connecting:
                self._connection = await self._conversation.connect()
        if self._stop is not None:
            return self._stop
        connection = self._connection
        assert connection is not None
        self._end, self._raised, self._heard_at = None, None, self._clock.now()
        self._check_idle()
        connection.link.listen(self)
        self._sending = sending = Detached(functools.partial(self._send, connection, prompt))
        try:
            while not (self._end or self._stop or self._raised):
                await self._changed.wait()
            stop = None if self._end else self._stop
            if stop is not None and not self._raised:
                await self._halt(connection, sending)
            await sending.wait(INTERRUPT_SECONDS)
        finally:
            connection.link.listen(None)
            sending.cancel()
        if self._raised is not None:
            raise self._raised
        self._conversation.has_history = True
        await self._dispose(connection, stopped=stop is not None)
        if stop is None and connection.error is not None and self._end and self._end.error is connection.error:
            return End(await connection.with_version(connection.error))
        needs_words = self._output_type is None and not (prompt.interpret and prompt.text.lstrip()[:1] in "/!")
        return judged(
            stop or self._end or _CANCELLED,
            is_empty=needs_words and self.feed.is_empty,
            tells_stop_reason="stop_reason" in self._setup.provider.capabilities,
        )

    async def _send(self, connection: Connection, prompt: Prompt) -> None:
        try:
            await connection.drive(functools.partial(connection.driver.prompt, prompt))
        except Lost as lost:
            if self._end is None or self._end.retire:
                self._end = End(lost.error)
        except HagicodeError as error:
            self._raised = error
        finally:
            self._changed.fire()

    async def _halt(self, connection: Connection, sending: Detached) -> None:
        connection.link.may_read.fire()
        connection.link.cancel_turn_tasks()
        if self._setup.provider.driver is None:
            return connection.kill()
        deadline = anyio.current_time() + INTERRUPT_SECONDS
        await sending.wait(INTERRUPT_SECONDS)
        with anyio.CancelScope(deadline=deadline), contextlib.suppress(Lost, HagicodeError):
            if self._raised or (sending.done and self._end):
                return
            if sending.done:
                await connection.drive(connection.driver.interrupt)
                while self._end is None:
                    await self._changed.wait()
                return
        connection.fail(TurnError("timeout", "The interrupt was not answered within a second"))

    async def _dispose(self, connection: Connection, *, stopped: bool) -> None:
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
