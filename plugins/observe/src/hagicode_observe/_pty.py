"""A child process on a pseudo-terminal of its own."""

import contextlib
import functools
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import anyio

from hagicode import ExecutableNotFound, InvalidOption

if sys.platform != "win32":
    import termios


class Pty:
    def __init__(
        self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], size: tuple[int, int], modes: list[Any] | None
    ) -> None:
        try:
            self.fd, child_end = os.openpty()
        except OSError as error:
            raise ExecutableNotFound(f"No terminal is left for {argv[0]}: {error.strerror}. Close some.") from None
        try:
            os.set_blocking(self.fd, False)
            self.resize(*size)
            if modes:
                termios.tcsetattr(child_end, termios.TCSANOW, modes)
            # Only the child itself can make the terminal its controlling one; this is a single C call.
            take_terminal = functools.partial(os.login_tty, 0)
            self._process = subprocess.Popen(argv, stdin=child_end, cwd=cwd, env=env, preexec_fn=take_terminal)  # noqa: PLW1509
        except (OSError, ValueError) as error:
            os.close(self.fd)
            if isinstance(error, ValueError):
                raise InvalidOption(f"The arguments for {argv[0]} are not valid: {error}.") from None
            raise ExecutableNotFound(f"{argv[0]} cannot be started: {error.strerror}. Install it again.") from None
        finally:
            os.close(child_end)
        self.pid = self._process.pid
        self._writing = anyio.Lock()

    def resize(self, columns: int, rows: int) -> None:
        if self.fd >= 0:
            termios.tcsetwinsize(self.fd, (rows, columns))

    async def read(self) -> bytes:
        """Empty once no process has the terminal open."""
        while True:
            await anyio.wait_readable(self.fd)
            try:
                return os.read(self.fd, 1 << 14)
            except BlockingIOError:
                continue
            except OSError:
                return b""

    def write_now(self, data: bytes) -> None:
        """For a short reply. It is dropped if the child does not read its input."""
        with contextlib.suppress(OSError):
            os.write(self.fd, data)

    async def write(self, data: bytes) -> None:
        async with self._writing:
            with contextlib.suppress(OSError, anyio.ClosedResourceError):  # The exit is reported elsewhere.
                while data:
                    try:
                        data = data[os.write(self.fd, data) :]
                    except BlockingIOError:
                        await anyio.wait_writable(self.fd)

    async def wait(self) -> int:
        """The exit code, negative for a signal."""
        return await anyio.to_thread.run_sync(
            self._process.wait, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
        )

    def close(self) -> None:
        anyio.notify_closing(self.fd)
        os.close(self.fd)
        self.fd = -1
