import functools
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Concatenate, ParamSpec, TypeVar

from hagicode import InvalidOption, Result, Session, UsageError, sync
from hagicode.plugin import Wire
from hagicode_pi._bridge import BridgeState
from hagicode_pi._sdk.actions import Actions
from hagicode_pi._sdk.commands import ImageSource

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _require_pi(session: Any, kind: type[Session | sync.Session]) -> None:
    state = session.provider.state if isinstance(session, kind) else None
    if not (isinstance(state, type) and issubclass(state, BridgeState)):
        module = "hagicode" if kind is Session else "hagicode.sync"
        raise InvalidOption(f'PiClient takes a session from `{module}.open_session("pi")`, or from a pool.')


class PiClient(Actions):
    """Pi's API on a session of the provider `pi`. It may be used between turns and during one.

    On a blocking session it gives a `BlockingPiClient`.
    """

    def __new__(cls, session: object = None, *more: object, **options: object) -> Any:
        return BlockingPiClient(session) if isinstance(session, sync.Session) else super().__new__(cls)

    def __init__(self, session: Session) -> None:
        _require_pi(session, Session)
        self._session = session

    async def _connection(self) -> tuple[Wire, BridgeState]:
        driver = await self._session.driver()
        return driver.wire, driver.state

    async def prompt(self, text: str, *, images: Iterable[ImageSource] = (), interpret: bool = False) -> Result:
        """Runs a turn, as `Session.run` does."""
        return await self._session.run(text, images=images, interpret=interpret)


def _blocking(
    method: Callable[Concatenate[PiClient, _P], Awaitable[_T]],
) -> Callable[Concatenate["BlockingPiClient", _P], _T]:
    def call(self: "BlockingPiClient", /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        return self._session.call(lambda session: method(PiClient(session), *arguments, **options))

    functools.update_wrapper(call, method)
    return call


class BlockingPiClient:
    """`PiClient` for a session from `hagicode.sync`. Any thread may use it."""

    def __init__(self, session: sync.Session) -> None:
        _require_pi(session, sync.Session)
        self._session = session

    prompt = _blocking(PiClient.prompt)
    request = _blocking(PiClient.request)
    steer = _blocking(PiClient.steer)
    follow_up = _blocking(PiClient.follow_up)
    get_queue = _blocking(PiClient.get_queue)
    clear_queue = _blocking(PiClient.clear_queue)
    abort = _blocking(PiClient.abort)
    set_steering_mode = _blocking(PiClient.set_steering_mode)
    set_follow_up_mode = _blocking(PiClient.set_follow_up_mode)
    get_state = _blocking(PiClient.get_state)
    get_messages = _blocking(PiClient.get_messages)
    get_last_assistant_text = _blocking(PiClient.get_last_assistant_text)
    get_session_stats = _blocking(PiClient.get_session_stats)
    get_commands = _blocking(PiClient.get_commands)
    get_available_models = _blocking(PiClient.get_available_models)
    set_model = _blocking(PiClient.set_model)
    cycle_model = _blocking(PiClient.cycle_model)
    get_available_thinking_levels = _blocking(PiClient.get_available_thinking_levels)
    set_thinking_level = _blocking(PiClient.set_thinking_level)
    cycle_thinking_level = _blocking(PiClient.cycle_thinking_level)
    compact = _blocking(PiClient.compact)
    set_auto_compaction = _blocking(PiClient.set_auto_compaction)
    set_auto_retry = _blocking(PiClient.set_auto_retry)
    abort_retry = _blocking(PiClient.abort_retry)
    bash = _blocking(PiClient.bash)
    abort_bash = _blocking(PiClient.abort_bash)
    new_session = _blocking(PiClient.new_session)
    switch_session = _blocking(PiClient.switch_session)
    get_fork_messages = _blocking(PiClient.get_fork_messages)
    fork = _blocking(PiClient.fork)
    clone = _blocking(PiClient.clone)
    get_entries = _blocking(PiClient.get_entries)
    get_tree = _blocking(PiClient.get_tree)
    set_session_name = _blocking(PiClient.set_session_name)
    export_html = _blocking(PiClient.export_html)
    call = _blocking(PiClient.call)
    navigate_tree = _blocking(PiClient.navigate_tree)
    set_label = _blocking(PiClient.set_label)
    append_entry = _blocking(PiClient.append_entry)
    send_message = _blocking(PiClient.send_message)
    send_user_message = _blocking(PiClient.send_user_message)
    wait_for_idle = _blocking(PiClient.wait_for_idle)
    get_active_tools = _blocking(PiClient.get_active_tools)
    get_all_tools = _blocking(PiClient.get_all_tools)
    set_active_tools = _blocking(PiClient.set_active_tools)
    get_scoped_models = _blocking(PiClient.get_scoped_models)
    get_system_prompt = _blocking(PiClient.get_system_prompt)
    register_provider = _blocking(PiClient.register_provider)
    emit = _blocking(PiClient.emit)
    reload = _blocking(PiClient.reload)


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
