"""stdout and stderr, written by a thread: a reader that stalls must not hold up a timeout or a signal."""

import contextlib
import io
import os
import queue
import select
import stat
import sys
import threading
from collections.abc import Callable
from typing import IO, TextIO, cast

import anyio

_BACKLOG_CHARACTERS = 1 << 20


class Output:
    """Keeps the order of writes across both streams. `on_closed` is called, from any thread, when stdout is gone."""

    def __init__(self, on_closed: Callable[[], None]) -> None:
        self.error: OSError | None = None
        self._on_closed = on_closed
        self._queue: queue.SimpleQueue[tuple[TextIO, str] | None] = queue.SimpleQueue()
        self._counting = threading.Lock()
        self._queued = self._written = 0
        self.stdout = cast(IO[str], _Queued(sys.stdout, self._put))
        self.stderr = cast(IO[str], _Queued(sys.stderr, self._put))
        self._writer = threading.Thread(target=self._write_all, daemon=True)
        self._writer.start()
        threading.Thread(target=self._watch_pipe, daemon=True).start()

    @property
    def is_behind(self) -> bool:
        return self._queued - self._written > _BACKLOG_CHARACTERS

    async def drain(self) -> None:
        while self._written < self._queued:  # noqa: ASYNC110
            await anyio.sleep(0.005)

    def close(self, patience: float) -> bool:
        """Whether everything was written in time."""
        self._queue.put(None)
        self._writer.join(patience)
        return not self._writer.is_alive()

    def _put(self, stream: TextIO, text: str) -> None:
        with self._counting:
            self._queued += len(text)
        self._queue.put((stream, text))

    def _write_all(self) -> None:
        for stream, text in iter(self._queue.get, None):
            try:
                stream.write(text)
                stream.flush()
            except OSError as error:
                with open(os.devnull, "wb") as nowhere:  # Or Python would fail again when it flushes at exit.
                    os.dup2(nowhere.fileno(), stream.fileno())
                if stream is sys.stdout:
                    self.error = error
                    self._on_closed()
            self._written += len(text)

    def _watch_pipe(self) -> None:
        """An agent can work for minutes without a word, so a failing write would come too late."""
        with contextlib.suppress(OSError):
            if sys.platform == "linux" and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode):
                watch = select.poll()
                watch.register(sys.stdout.fileno(), select.POLLERR)
                watch.poll()
                self._on_closed()


class _Queued(io.TextIOBase):
    def __init__(self, stream: TextIO, put: Callable[[TextIO, str], None]) -> None:
        self._stream, self._put = stream, put

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._stream.encoding

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, text: str) -> int:
        self._put(self._stream, text)
        return len(text)
