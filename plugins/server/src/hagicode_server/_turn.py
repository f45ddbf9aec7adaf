"""One accepted prompt, and its run on an agent."""

import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

import anyio
import attrs
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream

import hagicode
from hagicode import Event, Result, Session, TurnEnded, TurnError, UserMessage
from hagicode_server._store import UNWRITABLE, Unwritable

CANCELLED = Result(status="cancelled")
_UNSTORED_EVENTS = 256
_log = logging.getLogger("hagicode.server")

Emit = Callable[[Event], Awaitable[None]]
Lease = Callable[[Emit], AbstractAsyncContextManager[Session]]
Keep = Callable[[list[Event]], Awaitable[None]]


def failure(message: str) -> Result:
    return Result(status="failed", error=TurnError("crashed", message))


OUT_OF_SPACE = failure(f"The turn was stopped. {UNWRITABLE}")
SERVER_STOPPED = failure("The server stopped before this turn ended. Send a prompt to go on.")


@attrs.define(eq=False)
class Turn:
    number: int
    prompt: str
    images: Sequence[bytes] = ()
    schema: dict[str, Any] | None = None
    has_begun: bool = False
    conversation: str | None = None
    session: Session | None = None  # Only while the agent works on the prompt.
    ended: anyio.Event = attrs.Factory(anyio.Event)
    _ending: Result | None = None
    _stopped: anyio.Event = attrs.Factory(anyio.Event)
    _started: anyio.Event = attrs.Factory(anyio.Event)
    _steering: anyio.Lock = attrs.Factory(anyio.Lock)
    _events: MemoryObjectSendStream[Event] = attrs.field(init=False)
    _lost_events: bool = False

    def stop(self, ending: Result) -> None:
        self._ending = self._ending or ending
        self._stopped.set()

    async def steer(self, text: str) -> bool:
        """Waits for an agent that is still starting. False if the turn is over."""
        await self._started.wait()
        async with self._steering:
            if (session := self.session) is not None:
                await session.steer(text)
                await self._events.send(UserMessage(text))
            return session is not None

    def finish(self) -> None:
        self._started.set()
        self.ended.set()

    async def play(self, lease: Lease, keep: Keep) -> Result:
        """Gives `keep` all events but the last, in batches, while the agent goes on."""
        if self._ending is not None:
            return self._ending
        self._events, unstored = anyio.create_memory_object_stream[Event](_UNSTORED_EVENTS)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_all, unstored, keep)
            with self._events:
                result = await self._stoppable(lease)
        if self._lost_events:
            raise Unwritable
        if self._ending is not None and result.status == "cancelled":
            return attrs.evolve(result, status=self._ending.status, error=self._ending.error)
        return result

    async def _keep_all(self, unstored: MemoryObjectReceiveStream[Event], keep: Keep) -> None:
        with unstored:
            async for first in unstored:
                batch = [first]
                with contextlib.suppress(anyio.WouldBlock, anyio.EndOfStream):
                    while True:
                        batch.append(unstored.receive_nowait())
                try:
                    if not self._lost_events:
                        await keep(batch)
                except Unwritable:
                    self._lost_events = True
                    self.stop(OUT_OF_SPACE)

    async def _stoppable(self, lease: Lease) -> Result:
        result = CANCELLED
        async with anyio.create_task_group() as tasks:
            starting = anyio.CancelScope()
            tasks.start_soon(self._obey_a_stop, starting)
            with starting:
                result = await self._result(lease)
            tasks.cancel_scope.cancel()
        return result

    async def _obey_a_stop(self, starting: anyio.CancelScope) -> None:
        await self._stopped.wait()
        if self.session is not None:
            await self.session.interrupt()
        elif not self._started.is_set():
            starting.cancel()

    async def _result(self, lease: Lease) -> Result:
        try:
            async with (
                lease(self._hand_over) as session,
                session.stream(self.prompt, images=self.images, output=self.schema) as turn,
            ):
                self.session = session
                self._started.set()
                try:
                    async for event in turn:
                        self.conversation = session.id or self.conversation
                        if not isinstance(event, TurnEnded):
                            await self._hand_over(event)
                finally:
                    async with self._steering:
                        self.session = None
            return turn.result
        except hagicode.TurnFailed as error:
            return error.result
        except hagicode.HagicodeError as error:
            return failure(str(error))
        except Exception as error:
            _log.exception("A turn failed in the server.")
            return failure(f"The server met a {type(error).__name__}. Its log has the details.")

    async def _hand_over(self, event: Event) -> None:
        try:
            self._events.send_nowait(event)  # `send` would cost each event a round of the loop.
        except anyio.WouldBlock:
            await self._events.send(event)
