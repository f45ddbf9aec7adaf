"""Takes the pipes of running processes away from a fork of the host.

A fork that kept them would hide the end of its input from a CLI, and could take its output. anyio does not tell their
descriptors, so this looks into its asyncio and trio objects, and does nothing where those are not as expected.
"""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from anyio.abc import Process

from hagicode._forks import after_fork

running: set[Process] = set()


@after_fork
def _let_go() -> None:
    while running:
        process = running.pop()
        transport = getattr(process, "_transport", None)
        for descriptor in _descriptors(process, transport):
            with contextlib.suppress(OSError), open(os.devnull, "r+b") as nothing:
                os.dup2(nothing.fileno(), descriptor, inheritable=False)  # Not closed: its owner will do that.
        if hasattr(transport, "_closed"):
            transport._closed = True  # type: ignore[union-attr]  # Or its finalizer would try to end the process.


def _descriptors(process: Any, transport: Any) -> Iterator[int]:
    for number, stream in enumerate((process.stdin, process.stdout, process.stderr)):
        with contextlib.suppress(AttributeError, ValueError):  # It is closed.
            pipe = transport.get_pipe_transport(number).get_extra_info("pipe") if transport else stream._stream
            if pipe.fileno() >= 0:
                yield pipe.fileno()
