"""stdout and stderr for a command that must clean up and give the right status, whatever becomes of them."""

import contextlib
import io
import os
import sys
from collections.abc import Callable, Iterator
from typing import TextIO


class Guarded(io.TextIOBase):
    """A write never raises. The first failure is kept as `error`, and told to `on_error`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.error: OSError | None = None
        self.on_error: Callable[[], object] = lambda: None

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._stream.encoding

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            self.error = error
            sink = os.open(os.devnull, os.O_WRONLY)  # What is still buffered would fail once more at exit.
            os.dup2(sink, self.fileno())
            os.close(sink)
            self.on_error()
        return len(text)


@contextlib.contextmanager
def guarded_streams() -> Iterator[Guarded]:
    """Gives stdout. A failure of stderr changes nothing."""
    with contextlib.redirect_stderr(Guarded(sys.stderr)), contextlib.redirect_stdout(Guarded(sys.stdout)) as stdout:
        yield stdout
