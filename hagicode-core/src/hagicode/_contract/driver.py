"""The two-way part of a provider."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from hagicode._contract.signals import Mapped
from hagicode._errors import HagicodeError, Unsupported
from hagicode._options import Options
from hagicode._prompt import Prompt
from hagicode._results import ErrorKind
from hagicode._wire.values import Frame

OptionsT = TypeVar("OptionsT", bound=Options)
StateT = TypeVar("StateT")


class Failure(HagicodeError):
    """Raised by a driver: fails the handshake or the turn with this kind. The process is not used again."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind: ErrorKind = kind
        self.message = message


class ProcessExited(HagicodeError):
    """Raised by a `Wire` whose CLI is gone. Let it pass, and the core reports the crash."""

    def __init__(self, exit_code: int | None, stderr: str) -> None:
        super().__init__("The CLI is gone.")
        self.exit_code, self.stderr = exit_code, stderr


class Relaunch(HagicodeError):
    """Raised by `Driver.open` or `Driver.prompt`: try once more in a new process, with these options changed."""

    def __init__(self, **changes: Any) -> None:
        super().__init__("The CLI asked for a second relaunch.")
        self.changes = changes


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


class Driver(Generic[OptionsT, StateT]):
    """Speaks to one process. `state` is the object that `map_event` gets.

    No method needs a timeout: the core bounds each.
    """

    def __init__(self, wire: Wire, options: OptionsT, state: StateT) -> None:
        self.wire, self.options, self.state = wire, options, state

    async def open(self) -> None:
        """Shakes hands, and starts or resumes the conversation."""

    async def prompt(self, prompt: Prompt) -> None:
        """Starts a turn and returns. The mapper ends it."""
        raise NotImplementedError

    async def interrupt(self) -> None:
        """Stops the turn and its commands, and settles the CLI's open requests. The mapper must still give `End`.

        Without both within a second, or if this raises, the process tree is killed.
        """
        raise Unsupported("This CLI has no interrupt.")

    async def steer(self, prompt: Prompt) -> None:
        """Adds a message to the running turn. For the capability `steer`."""
        raise NotImplementedError

    async def reuse(self) -> None:
        """A pool hands this process to a new lease. If this raises, the process is replaced."""

    async def transmit(self, frame: Frame) -> None:
        """Delivers a queued frame. Override this where frames do not travel on stdin."""
        await self.wire.write(frame)

    async def close(self) -> None:
        """Releases what the driver holds. Always called, also after a crash, and given a third of a second."""
