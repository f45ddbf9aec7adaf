"""Where a chat's lines come from: a pipe, or a person, who may also type during a turn."""

import asyncio
import contextlib
import functools
import sys
import threading
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import Future
from typing import BinaryIO

import anyio

from hagicode import HagicodeError, InvalidOption, Session
from hagicode_console._asking import Asker
from hagicode_console._host import Host
from hagicode_console._slash import as_prompt, slash_command
from hagicode_console._text import one_line, printable
from hagicode_console._view import View

_POLL_SECONDS = 0.02


class PipedPrompts:
    @functools.cached_property
    def _stdin(self) -> BinaryIO:
        # Not sys.stdin's own reader, whose lock an abandoned read would hold at exit.
        return open(sys.stdin.fileno(), "rb", closefd=False)

    async def next(self) -> str | None:
        stdin = self._stdin
        reading: Future[bytes] = Future()
        reading.set_running_or_notify_cancel()

        def read() -> None:
            try:
                reading.set_result(stdin.readline())
            except OSError as error:
                reading.set_exception(InvalidOption(f"stdin cannot be read: {error.strerror}."))

        threading.Thread(target=read, daemon=True).start()  # Python would wait at exit for a pool's thread.
        line = await asyncio.wrap_future(reading)
        try:
            return line.decode("utf-8-sig").rstrip("\r\n") if line else None
        except UnicodeDecodeError:
            raise InvalidOption("A prompt on stdin is not UTF-8. Convert it.") from None

    def listening(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def steering(self, session: Session) -> contextlib.AbstractAsyncContextManager[None]:
        """The next line is the next turn's."""
        return contextlib.nullcontext()


class TypedPrompts:
    """`waiting` holds the lines that follow the running turn."""

    def __init__(self, host: Host, view: View, asker: Asker, waiting: deque[str]) -> None:
        from hagicode_console._keyboard import Keyboard  # noqa: PLC0415  (slow to import)

        self._host, self._view, self._asker, self._waiting = host, view, asker, waiting
        self._keyboard = Keyboard(host)
        self.listening = self._keyboard.listening
        self._reading = anyio.CancelScope()
        self._is_in_a_turn = False

    async def next(self) -> str | None:
        if not self._waiting:
            return await self._keyboard.read("> ", forgiving=True)
        self._view.line("> ", printable(self._waiting[0]))
        return self._waiting.popleft()

    @contextlib.asynccontextmanager
    async def steering(self, session: Session) -> AsyncIterator[None]:
        self._is_in_a_turn = True
        listener = asyncio.create_task(self._listen(session))  # A task group would wrap the turn's errors.
        try:
            yield
        finally:
            self._is_in_a_turn = False
            self._reading.cancel()  # A line that is half typed moves to the next prompt.
            await listener
            while self._host.stopped and self._waiting:
                self._view.line((f"Not sent: {one_line(self._waiting.popleft(), 200)}", "yellow"))

    async def _listen(self, session: Session) -> None:
        with self._host.stoppable():
            while self._is_in_a_turn:
                line = ""
                with anyio.CancelScope() as self._reading:
                    line = await self._typed_line("steer" if "steer" in session.provider.capabilities else "next")
                if line.strip():
                    await self._deliver(session, line)

    async def _typed_line(self, verb: str) -> str:
        while not self._keyboard.has_typing():  # noqa: ASYNC110
            await anyio.sleep(_POLL_SECONDS)
        # A request waits for the line's end, or the rest of the line could be taken for its answer.
        async with self._asker.screen():
            preview = self._view.preview()

            def label() -> str:
                return f"{preview}{'(the agent has a request; Enter shows it) ' * self._asker.is_waiting}{verb}> "

            line = await self._keyboard.read(label, erase=True) if self._keyboard.has_typing() else ""
        return "/exit" if line is None else line

    async def _deliver(self, session: Session, line: str) -> None:
        if not slash_command(line):
            try:
                await session.steer(as_prompt(line))
            except HagicodeError:  # The provider cannot, or the turn has just ended.
                pass
            else:
                return self._view.aside(("↳ Steering: ", "cyan"), printable(line))
        self._waiting.append(line)
        self._view.aside(("↳ After this turn: ", "cyan"), printable(line))
