"""One conversation, across however many processes it takes."""

import contextvars
import functools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol

import anyio
import attrs

from hagicode._answers import Answers, Decision
from hagicode._contract.driver import Relaunch
from hagicode._contract.extras import HostTool
from hagicode._contract.seams import TurnControl
from hagicode._errors import HagicodeError, TurnFailed, UsageError
from hagicode._events import Notice
from hagicode._options import Options, forks
from hagicode._process.shortage import naming_shortages, shortage_in
from hagicode._prompt import Prompt
from hagicode._results import Result, TurnError
from hagicode._secrets import secrets_in
from hagicode._session.checkout import trust_warnings
from hagicode._session.connection import Connection, Lost
from hagicode._session.diagnostics import Diagnostics
from hagicode._session.launch import Resources, check_launch, prepare
from hagicode._session.mcp_servers import timeout_warnings
from hagicode._session.request_ids import RequestIds
from hagicode._session.setup import Setup
from hagicode._tasks import Detached, run_in

_FAILED_START_SECONDS = 0.7  # The start may have been interrupted, which must take under a second.


class LiveTurn(Protocol):
    @property
    def control(self) -> TurnControl: ...
    async def interrupt(self) -> None: ...
    async def steer(self, prompt: Prompt) -> None: ...
    def answer(self, request_id: str, answer: Decision | Answers) -> bool: ...


class Conversation:
    def __init__(
        self,
        setup: Setup,
        *,
        resume: str | None = None,
        on_fault: Callable[[TurnError], None] = lambda error: None,
        on_turn_end: Callable[[], None] = lambda: None,
        fork: Callable[[Setup, str], Awaitable[str]] | None = None,
    ) -> None:
        self.setup, self.on_fault, self.on_turn_end = setup, on_fault, on_turn_end
        self._fork = fork if forks(setup.options) else None  # Until the copy is made.
        self.turn: LiveTurn | None = None
        self.context = contextvars.copy_context()  # Of whoever started the latest turn.
        self.has_opened = False
        self.turn_slot = anyio.Semaphore(1)
        self._id = resume or setup.options.resume
        # A CLI saves a conversation only once it has had a prompt.
        self.has_history = self._id is not None
        self.request_ids = RequestIds(is_resumed=self.has_history or setup.options.session_id is not None)
        self._connection: Connection | None = None
        self._changes: dict[str, Any] = {}
        self._connecting = anyio.Lock(fast_acquire=True)
        self._starting = anyio.CancelScope()
        self._closer: Detached | None = None

    @property
    def id(self) -> str | None:
        if self._fork is not None:
            return None
        return (self._connection and self._connection.link.session_id) or self._id

    @property
    def is_warm(self) -> bool:
        return self._connection is not None and self._connection.usable

    async def open(self) -> None:
        """Completes the handshake or raises `TurnFailed`."""
        if self.setup.provider.driver is None:  # Its process comes with the prompt; only check that it could start.
            with naming_shortages(f"{self.setup.provider.name} cannot be started"):
                return check_launch(self.setup)
        try:
            await self.connect()
        except Lost as lost:
            raise TurnFailed(Result(status="failed", error=lost.error, session_id=self.id)) from None

    async def reuse(self) -> None:
        """Lets the driver prepare a warm process for a new lease, and drops the process if it cannot."""
        async with self._connecting:
            if (connection := self._connection) is None or not connection.usable:
                return
            try:
                with anyio.fail_after(self.setup.options.start_timeout):
                    await connection.drive(connection.driver.reuse)
            except (Lost, HagicodeError, TimeoutError):
                connection.fail(TurnError("protocol", "The warm process could not be prepared again"))

    async def connect(self) -> Connection:
        async with self._connecting:
            if self._connection is not None and self._connection.usable:
                return self._connection
            try:
                return await self._start()
            except Relaunch as relaunch:
                self._changes.update(relaunch.changes)
            try:
                return await self._start()
            except Relaunch as relaunch:
                raise Lost(TurnError("protocol", str(relaunch))) from None

    def relaunch(self, changes: Mapping[str, Any]) -> None:
        self._changes.update(changes)
        if self._connection is not None:
            self._connection.retire()

    async def _start(self) -> Connection:
        self._id = self.id or self._id
        if self._connection is not None:
            await self._connection.close()  # Some CLIs allow a conversation only one writer.
        if self._closer is not None:
            raise UsageError("This session is closed. Use it inside its `async with` block.")
        await self._copy()
        options, diagnostics = self._next_options(), self.setup.diagnostics()
        warnings = [*self.setup.warnings, *trust_warnings(self.setup.provider, options)]
        warnings += timeout_warnings(self.setup.provider, options)
        try:
            with anyio.move_on_after(options.start_timeout) as self._starting:
                self._connection = await self._launch(options, diagnostics)
                await self._connection.open()
            if self._starting.cancelled_caught:
                raise Lost(diagnostics.complete(self._unstarted(options)))
        except BaseException as error:
            self._changes.clear()  # Options that did not start must not spoil the next turn.
            if self._connection is not None:
                self._connection.kill()
                await self._connection.close()
            if shortage := shortage_in(error, f"{self.setup.provider.name} cannot be started"):
                raise shortage from None
            if isinstance(error, Exception) and not isinstance(error, HagicodeError | Lost):
                problem = diagnostics.clean(repr(error))
                raise UsageError(f"{self.setup.provider.name} could not be set up: {problem}") from error
            raise
        connection = self._connection
        assert connection is not None
        self.has_opened = True
        notice = functools.partial(Notice, "warning")
        connection.link.emit(*map(notice, warnings))
        if self.has_history and not options.resume:
            connection.link.emit(notice(f"{self.setup.provider.name} cannot resume, so this turn starts afresh."))
        return connection

    async def _copy(self) -> None:
        if self._fork is None or self._id is None:
            return
        try:
            with anyio.CancelScope() as self._starting:
                self._id, self._fork = await self._fork(self.setup, self._id), None
        except TurnFailed as failure:
            raise Lost(failure.result.error or TurnError("protocol", str(failure))) from None
        if self._closer is not None:
            raise Lost(self._unstarted(self.setup.options))

    async def _launch(self, options: Options, diagnostics: Diagnostics) -> Connection:
        tools = [attrs.evolve(tool, call=functools.partial(self._call_tool, tool)) for tool in self.setup.host_tools]
        resources = Resources()
        try:
            plan = await prepare(self.setup, options, tools, resources, self._running_turn)
            diagnostics.hide_later(functools.partial(secrets_in, plan.options, plan.env))
            if plan.spawn is not None and plan.spawn is not plan.cli:
                diagnostics.hide_later(functools.partial(secrets_in, plan.options, plan.spawn.env))
            return Connection(self.setup, plan, resources, diagnostics, self.on_fault)
        except BaseException as error:
            await resources.close(_FAILED_START_SECONDS)
            if error is resources.hooks.crash and not isinstance(error, UsageError):
                raise Lost(diagnostics.complete(diagnostics.of_exception(error))) from error
            raise

    def _running_turn(self) -> TurnControl | None:
        return self.turn.control if self.turn else None

    def _unstarted(self, options: Options) -> TurnError:
        if self._closer is not None:
            return TurnError("crashed", "The session was closed")
        return TurnError("timeout", f"{self.setup.provider.name} did not start in {options.start_timeout:g} s")

    async def _call_tool(self, tool: HostTool, input: dict[str, Any]) -> tuple[str, bool]:
        return await run_in(self.context, functools.partial(tool.call, input))

    def _next_options(self) -> Options:
        changes = dict(self._changes, fork=False) if forks(self.setup.options) else dict(self._changes)
        if self.setup.asks_always:  # The core still applies the caller's own choice, after the plugins' verdicts.
            changes.update(permissions="ask", ask_always=True)
        if self.has_history and self._id and "resume" in self.setup.provider.capabilities:
            changes.update(resume=self._id, session_id=None)
        return attrs.evolve(self.setup.options, **changes) if changes else self.setup.options

    async def close(self) -> None:
        """Stops the turn and ends the process. It goes on to its end even if the caller is cancelled twice."""
        if self._closer is None:
            self._closer = Detached(self._close)
        await self._closer.wait()

    async def _close(self) -> None:
        if self.turn is not None:
            await self.turn.interrupt()
        self._starting.cancel()
        if self._connection is not None:
            self._connection.retire()
        async with self._connecting:  # A start in another task must have let go of what it opened.
            if self._connection is not None:
                await self._connection.close()
