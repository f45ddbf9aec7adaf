"""A provider's way to its CLI and to the core. A task takes a wire, and a wire takes tasks, so they share a module."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import attrs

from hagicode._contract.signals import Alarm, End, KeepAnswer, NextMessage, Preview, RestartMessage, Send, Withdraw
from hagicode._events import Event
from hagicode._results import Usage
from hagicode._value import Value
from hagicode._wire.jsonrpc import Reply
from hagicode._wire.values import Frame


@attrs.frozen(eq=False, repr=False)
class Task(Value):
    """Run this beside the reader, for example to call a host tool. Stopping the turn cancels it."""

    run: "Callable[[Wire], Awaitable[object]]"


Mapped = (
    Event | Usage | Reply | Send | Withdraw | Preview | NextMessage | KeepAnswer | RestartMessage | End | Alarm | Task
)
"""What `map_event` gives. Each `Usage` is added to the turn's."""


class Wire(Protocol):
    """A driver's way to its CLI. The core owns the process behind it."""

    @property
    def env(self) -> Mapping[str, str]:
        """The CLI's whole environment."""

    @property
    def executable(self) -> Path | None:
        """The program that was started; `None` when attached to a running server."""

    @property
    def scratch(self) -> Path:
        """The private folder that was given to `build_command`."""

    def send(self, frame: Frame) -> None:
        """Queues a frame for `Driver.transmit`. Frames leave in order."""

    async def call(self, frame: Frame, id: str | int | None = None) -> Any:
        """Sends a frame and waits for the `Reply` to `id`, by default the frame's own. Raises `CallFailed`.

        Reading does not pause meanwhile, so use `send` for a call whose reply ends the turn.
        """

    async def write(self, data: Frame | bytes) -> None:
        """Writes a frame, or raw bytes, to stdin."""

    async def close_stdin(self) -> None: ...

    async def read_line(self) -> str:
        """The next line of stdout, for a provider with the framing `text`."""

    async def feed(self, *frames: Frame) -> None:
        """Gives frames from elsewhere to `map_event`, then waits while the caller is behind."""

    def emit(self, *items: Mapped) -> None:
        """Acts as if the mapper had given these."""

    def start(self, function: Callable[[], Awaitable[object]]) -> None:
        """Runs a task for the life of the process. If it raises, the turn fails and the process ends."""

    def record(self, direction: str, data: Any) -> None:
        """Shows traffic that bypasses the pipes to recorders."""

    def hide(self, secret: str) -> None:
        """Keeps a secret that the driver learnt out of errors and recordings."""

    async def version(self) -> str | None:
        """Runs the CLI once more to ask its version."""
