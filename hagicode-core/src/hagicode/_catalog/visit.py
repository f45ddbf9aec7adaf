"""One call of a catalog: its processes, its deadline and its errors."""

import contextlib
import copy
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any, TypeVar

import anyio
import attrs

from hagicode._contract.catalog import Catalog
from hagicode._contract.driver import Driver, Failure, ProcessExited
from hagicode._contract.provider import Command
from hagicode._errors import HagicodeError, TurnFailed, Unsupported, UsageError
from hagicode._options import forks
from hagicode._process.command import CommandResult, run_command
from hagicode._process.shortage import shortage_in
from hagicode._results import Result, TurnError
from hagicode._session.connection import Connection, Lost
from hagicode._session.conversation import Conversation
from hagicode._session.launch import Resources, prepare
from hagicode._session.setup import Setup

_DriverT = TypeVar("_DriverT", bound=Driver[Any, Any])
_CLOSE_SECONDS = 1.5
_NO_CONVERSATION: dict[str, Any] = {"resume": None, "session_id": None, "tools": (), "mcp_servers": {}}


class _Processes:
    """`Cli` documents the methods."""

    def __init__(self, setup: Setup, closing: contextlib.AsyncExitStack) -> None:
        self.connection: Connection | None = None
        self._setup, self._closing = setup, closing

    def _changed(self, changes: dict[str, Any]) -> Setup:
        setup = copy.copy(self._setup)
        fresh: dict[str, Any] = _NO_CONVERSATION | ({"fork": False} if forks(setup.options) else {})
        setup.options, setup.host_tools = attrs.evolve(setup.options, **(fresh | changes)), ()
        return setup

    async def connect(self, driver: type[_DriverT], **changes: Any) -> _DriverT:
        setup = self._changed(changes)
        setup.provider = attrs.evolve(setup.provider, driver=driver)
        conversation = Conversation(setup)
        self._closing.push_async_callback(conversation.close)
        self.connection = await conversation.connect()
        assert isinstance(self.connection.driver, driver)
        return self.connection.driver

    async def run(self, args: Callable[[Path], list[str]], **changes: Any) -> CommandResult:
        def instead(command: Command) -> Command:
            return attrs.evolve(command, args=args(resources.scratch), ports=())

        setup, resources = self._changed(changes), Resources()
        self._closing.push_async_callback(resources.close, _CLOSE_SECONDS)
        if (spawn := (await prepare(setup, setup.options, (), resources, lambda: None, instead)).spawn) is None:
            raise Unsupported(f"{setup.provider.name} cannot do this when attached to a running server.")
        return await run_command(spawn.argv, cwd=spawn.cwd, env=spawn.env, inherit_env=False)


@contextlib.asynccontextmanager
async def visit(setup: Setup) -> AsyncIterator[Catalog[Any]]:
    provider, options = setup.provider, setup.options
    if provider.catalog is None:
        raise Unsupported(f"{provider.name} has no catalog of conversations and models. Choose another provider.")
    seconds = options.timeout or options.start_timeout
    async with contextlib.AsyncExitStack() as closing:
        processes = _Processes(setup, closing)
        try:
            with anyio.move_on_after(seconds) as limit:
                yield provider.catalog(processes, options)
            if limit.cancelled_caught:
                raise Failure("timeout", f"{provider.name} did not answer in {seconds:g} s")
        except (UsageError, TurnFailed):
            raise
        except Exception as error:
            raise _explained(error, setup, processes.connection) from None


def _explained(error: Exception, setup: Setup, connection: Connection | None) -> HagicodeError:
    if shortage := shortage_in(error, f"The conversations of {setup.provider.name} cannot be reached"):
        return shortage
    diagnostics = connection.diagnostics if connection else setup.diagnostics()
    if isinstance(error, OSError):
        return UsageError(diagnostics.clean(f"The conversations of {setup.provider.name} cannot be reached: {error}."))
    cause: TurnError = error.error if isinstance(error, Lost) else diagnostics.of_exception(error)
    if isinstance(error, ProcessExited) and connection and connection.error:
        cause = connection.error
    return TurnFailed(Result(status="failed", error=diagnostics.complete(cause)))
