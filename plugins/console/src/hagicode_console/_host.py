"""The event loop of a command, and the reasons to stop it: Ctrl-C, SIGTERM, a hang-up and a closed stdout."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from typing import NoReturn

import anyio
from rich.console import Console

from hagicode import HagicodeError
from hagicode_console._output import Output
from hagicode_console._signals import on_stop_signal

INTERRUPTED = 130
STDOUT_CLOSED = 141

_LAST_WORDS_SECONDS = 1


def plain_console(file: object = None) -> Console:
    """A console that reads no markup into what it prints."""
    return Console(file=file, markup=False, emoji=False, highlight=False, soft_wrap=True)  # type: ignore[arg-type]


class Host:
    """`stopped` is the exit status that a request to stop calls for, or 0."""

    def __init__(self) -> None:
        self.stopped = 0
        self._scopes: list[anyio.CancelScope] = []
        self._loop: asyncio.AbstractEventLoop | None = None
        self.output = Output(lambda: self._stop_soon(STDOUT_CLOSED))
        self.console = plain_console(self.output.stderr)
        self.has_terminal = sys.stdin.isatty() and sys.stderr.isatty()

    @property
    def shows_markdown(self) -> bool:
        return sys.stdout.isatty() and self.console.is_interactive

    def stop(self, status: int) -> None:
        if self.stopped in (0, INTERRUPTED):
            self.stopped = status
        for scope in self._scopes:
            scope.cancel()

    def _stop_soon(self, status: int) -> None:
        if self._loop is None:
            self.stopped = status
            return
        with contextlib.suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self.stop, status)

    @contextlib.contextmanager
    def stoppable(self) -> Iterator[None]:
        """A request to stop leaves this block. Everything outside one runs to its end, and so cleans up."""
        with anyio.CancelScope() as scope:
            if self.stopped:
                scope.cancel()
            self._scopes.append(scope)
            try:
                yield
            finally:
                self._scopes.remove(scope)

    async def _serve(self, command: "Callable[[Host], Awaitable[int]]") -> int:
        self._loop = asyncio.get_running_loop()
        with on_stop_signal(lambda number: self.stop(128 + number)):
            try:
                return await command(self)
            finally:
                with self.stoppable():
                    await self.output.drain()


def run_hosted(command: Callable[[Host], Awaitable[int]]) -> NoReturn:
    """Runs `command`, and exits with the status that it returns."""
    host = Host()
    try:
        status = anyio.run(host._serve, command)
    finally:
        if not host.output.close(_LAST_WORDS_SECONDS):
            os._exit(host.stopped or 1)  # An orderly exit would wait for the stalled reader.
    if isinstance(error := host.output.error, BrokenPipeError):
        status = STDOUT_CLOSED
    elif error is not None:
        raise HagicodeError(f"The output could not be written: {error.strerror}.")
    sys.exit(status)
