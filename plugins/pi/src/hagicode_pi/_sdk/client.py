from collections.abc import Iterable

from hagicode import InvalidOption, Result, Session, UsageError
from hagicode.plugin import Wire
from hagicode_pi._bridge import BridgeState
from hagicode_pi._sdk.actions import Actions
from hagicode_pi._sdk.commands import ImageSource


class PiClient(Actions):
    """Pi's API on a session of the provider `pi`. It may be used between turns and during one."""

    def __init__(self, session: Session) -> None:
        state = session.provider.state if isinstance(session, Session) else None
        if not (isinstance(state, type) and issubclass(state, BridgeState)):
            raise InvalidOption('PiClient takes a session from `hagicode.open_session("pi")`, or from a pool.')
        self._session = session

    async def _connection(self) -> tuple[Wire, BridgeState]:
        driver = await self._session.driver()
        return driver.wire, driver.state

    async def prompt(self, text: str, *, images: Iterable[ImageSource] = (), interpret: bool = False) -> Result:
        """Runs a turn, as `Session.run` does."""
        return await self._session.run(text, images=images, interpret=interpret)


class PiContext(Actions):
    """Pi's API as the functions of an `Extension` get it."""

    def __init__(self, wire: Wire, state: BridgeState, tool_call_id: str) -> None:
        self._wire, self._state = wire, state
        self.tool_call_id = tool_call_id or None

    async def _connection(self) -> tuple[Wire, BridgeState]:
        return self._wire, self._state

    async def progress(self, output: str) -> None:
        """In a tool: shows its whole output so far. What is new reaches the turn as a `ToolUpdate`."""
        if self.tool_call_id is None:
            raise UsageError("Only a tool can report progress.")
        await self.call("bridge.progress", self.tool_call_id, output)
