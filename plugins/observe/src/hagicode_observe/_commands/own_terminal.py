"""The user's own terminal, as stdin and stdout."""

import contextlib
import os
import select
import sys
from typing import Any

import anyio

from hagicode_observe._observer import MAX_SIZE

if sys.platform != "win32":
    import termios
    import tty


class OwnTerminal:
    def __init__(self) -> None:
        self.modes: list[Any] | None = termios.tcgetattr(0) if os.isatty(0) else None

    def size(self) -> tuple[int, int]:
        for descriptor in (1, 0, 2):
            with contextlib.suppress(OSError):
                columns, rows = os.get_terminal_size(descriptor)
                if columns > 1 and rows > 1:
                    return min(columns, MAX_SIZE), min(rows, MAX_SIZE)
        return 80, 24

    def make_raw(self) -> None:
        if self.modes:
            with contextlib.suppress(termios.error):
                tty.setraw(0, termios.TCSADRAIN)  # Keys typed ahead are kept.

    def restore(self) -> None:
        if self.modes:
            with contextlib.suppress(termios.error):  # It may have hung up.
                termios.tcsetattr(0, termios.TCSADRAIN, self.modes)

    def show(self, output: bytes) -> None:
        with contextlib.suppress(OSError):
            while output:
                select.select([], [1], [])  # Another program may have left it non-blocking.
                with contextlib.suppress(BlockingIOError):
                    output = output[os.write(1, output) :]

    async def read(self) -> bytes:
        with contextlib.suppress(OSError):  # A plain file cannot be waited for, and need not be.
            await anyio.wait_readable(0)
        try:
            return os.read(0, 1 << 14)
        except OSError:
            return b""
