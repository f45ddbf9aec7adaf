"""The two-way part of a provider."""

from typing import Any, Generic, TypeVar

from hagicode._contract.wire import Wire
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
