"""What a caller holds: a session and its turns."""

import contextlib
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Any, Self

import attrs

from hagicode._answers import Answers, Decision
from hagicode._contract.driver import Driver
from hagicode._contract.extras import OutputType
from hagicode._contract.provider import Provider
from hagicode._errors import InvalidOption, TurnFailed, UsageError
from hagicode._events import Event
from hagicode._forks import Origin, after_fork
from hagicode._prompt import ImageSource, Prompt
from hagicode._results import Result
from hagicode._session.conversation import Conversation
from hagicode._session.runner import Runner
from hagicode._session.setup import Setup


class Turn:
    """One prompt's events. Iterate with `async for`; the last is `TurnEnded`."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._origin = runner, Origin()
        self._taken: deque[Event] = deque()

    @property
    def result(self) -> Result:
        """Available after the last event, and after the block in any case."""
        self._origin.require()
        if self._runner.result is None:
            raise UsageError("The turn is still running. Read its events to the end, or leave its block first.")
        return self._runner.result

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if not self._taken:
            await self._refill()
            if not self._taken:
                raise StopAsyncIteration
        return self._taken.popleft()

    async def _refill(self) -> None:
        self._origin.require()
        runner = self._runner
        while True:
            if runner.misuse is not None and runner.result is not None:
                raise runner.misuse
            if (batch := runner.take()) or runner.result is not None:
                return self._taken.extend(batch)
            await runner.feed.arrived.wait()


_open_turns: set[Turn] = set()


@after_fork
def _drop_taken_events() -> None:
    """So that a fork's next read is refused, at no cost for each event."""
    while _open_turns:
        _open_turns.pop()._taken.clear()


@attrs.frozen
class _Order:
    """A turn's checked arguments."""

    prompt: Prompt
    output: OutputType | None
    timeout: float | None


class Session:
    """One conversation with an agent. Any task of the event loop may use it. Get one from `open_session` or a pool."""

    def __init__(self, conversation: Conversation, setup: Setup) -> None:
        self._conversation, self._setup = conversation, setup
        self._runner: Runner | None = None
        self._is_open = True
        self._origin = Origin()

    @property
    def id(self) -> str | None:
        """The conversation's id, for `resume`. Some CLIs give it only with the first turn."""
        return self._conversation.id

    @property
    def provider(self) -> Provider:
        return self._setup.provider

    def stream(
        self,
        prompt: str,
        *,
        images: Iterable[ImageSource] = (),
        output: Any = None,
        timeout: float | None = None,
        interpret: bool = False,
    ) -> AbstractAsyncContextManager[Turn]:
        """Starts a turn, after any that is running. Leaving the block early interrupts it."""
        return self._turn(self._order(prompt, images, output, timeout, interpret), buffered=True)

    async def run(
        self,
        prompt: str,
        *,
        images: Iterable[ImageSource] = (),
        output: Any = None,
        timeout: float | None = None,
        interpret: bool = False,
    ) -> Result:
        """Runs a turn to its end. Raises `TurnFailed` if it fails."""
        async with self._turn(self._order(prompt, images, output, timeout, interpret), buffered=False) as turn:
            async for _ in turn:
                pass
        if turn.result.status == "failed":
            raise TurnFailed(turn.result)
        return turn.result

    async def interrupt(self) -> None:
        """Stops the running turn, if any, and returns once it has stopped."""
        self._origin.require()
        if self._is_open and self._conversation.turn is not None:
            await self._conversation.turn.interrupt()

    async def steer(self, text: str) -> None:
        """Adds a message to the running turn."""
        self._origin.require()
        self._setup.require("steer", "steering")
        if not self._is_open or self._conversation.turn is None:
            raise UsageError("No turn is running, so there is none to steer. Send the text as a new turn.")
        await self._conversation.turn.steer(self._setup.prompt(text))

    async def answer(self, request_id: str, answer: Decision | Answers) -> bool:
        """Answers an open request as a handler would. A late or second answer does nothing, and gives `False`."""
        self._origin.require()
        turn = self._conversation.turn
        return self._is_open and turn is not None and turn.answer(request_id, answer)

    async def driver(self) -> Driver[Any, Any]:
        """The driver of a live process, for a provider's package to build its own calls on."""
        self._require_open()
        await self._conversation.open()
        return (await self._conversation.connect()).driver

    def _require_open(self) -> None:
        self._origin.require()
        if not self._is_open:
            raise UsageError("This session is closed. Use it inside its `async with` block.")

    def _order(
        self, text: str, images: Iterable[ImageSource], output: Any, timeout: float | None, interpret: bool
    ) -> _Order:
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise InvalidOption(f"`timeout` is {timeout!r}; give a positive number of seconds, or None.")
        setup = self._setup
        return _Order(
            setup.prompt(text, images, interpret), setup.output_type(output), timeout or setup.options.timeout
        )

    @contextlib.asynccontextmanager
    async def _turn(self, order: _Order, *, buffered: bool) -> AsyncIterator[Turn]:
        self._origin.require()
        conversation = self._conversation
        await conversation.turn_slot.acquire()
        try:
            self._require_open()
            self._runner = runner = Runner(
                conversation, self._setup, order.prompt, output=order.output, timeout=order.timeout, buffered=buffered
            )
        except BaseException:
            conversation.turn_slot.release()
            raise
        _open_turns.add(turn := Turn(runner))
        try:
            yield turn
        finally:
            _open_turns.discard(turn)
            if self._origin.is_here:
                runner.feed.stop_buffering()
                await runner.interrupt()

    async def _leave(self) -> None:
        self._is_open = False
        if self._runner is not None:
            await self._runner.interrupt()
