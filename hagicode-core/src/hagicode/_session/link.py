"""The `Wire` that a driver gets: frames out, and frames in through the mapper to the turn."""

import codecs
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import anyio
import attrs
from anyio.abc import ByteSendStream, TaskGroup

from hagicode._answers import Answer, Deny
from hagicode._contract.driver import ProcessExited
from hagicode._contract.extras import Launch, Tap
from hagicode._contract.signals import End, Preview, Send
from hagicode._contract.wire import Mapped, Task
from hagicode._events import (
    Event,
    Notice,
    PermissionRequest,
    QuestionRequest,
    Request,
    SessionStarted,
    TextDelta,
    ThoughtDelta,
    Unrecognized,
)
from hagicode._process.command import run_command, version_in
from hagicode._process.launcher import chained
from hagicode._process.spawn import PIPE_ERRORS
from hagicode._results import TurnError
from hagicode._session.diagnostics import Diagnostics
from hagicode._session.flow import Flow
from hagicode._session.launch import Plan
from hagicode._session.setup import Setup
from hagicode._tasks import Signal
from hagicode._wire.decoding import Noise
from hagicode._wire.framing import FRAMERS
from hagicode._wire.jsonrpc import Reply
from hagicode._wire.values import Frame

_DELTAS = {TextDelta, ThoughtDelta}
_HELD_NOTICES = 50
_NOISE_CHARACTERS = 500
_FED_FRAME_BYTES = 512
_STDERR_LINE_CHARACTERS = 8000


class Listener(Protocol):
    """The turn, as the link sees it."""

    def accept(self, item: Mapped) -> None: ...
    def accept_deltas(self, deltas: Sequence[Any]) -> None: ...
    def note_read(self, size: int) -> None: ...
    def wants_pause(self) -> bool: ...


class Link:
    def __init__(
        self,
        setup: Setup,
        plan: Plan,
        scratch: Path,
        diagnostics: Diagnostics,
        tasks: TaskGroup,
        *,
        on_error: Callable[[TurnError], None],
        on_idle_end: Callable[[End], None],
    ) -> None:
        self.env, self.scratch, self.diagnostics = plan.env, scratch, diagnostics
        self.executable = Path(plan.cli.argv[0]) if plan.cli else None
        self.state = setup.provider.state(plan.options)
        self.framer = FRAMERS[setup.provider.framing]()
        self.stdin: ByteSendStream | None = None
        self.session_id: str | None = None
        self.heard_a_frame = False
        self.flow = Flow()
        self._setup, self._tasks, self._on_error, self._on_idle_end = setup, tasks, on_error, on_idle_end
        self._plan = plan
        self._map = setup.mapper()
        self._listener: Listener | None = None
        self._started: SessionStarted | None = None
        self._notices: deque[Event] = deque(maxlen=_HELD_NOTICES)
        self._replies: dict[str | int, Reply | None] = {}
        self._lines: deque[str] = deque(maxlen=1000)
        self._stderr_decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._stderr_line = ""
        self._arrived = Signal()
        self._outbox: deque[Frame] = deque()
        self._queued, self._sent = Signal(), Signal()
        self._writing = anyio.Lock(fast_acquire=True)
        self._turn_tasks: set[anyio.CancelScope] = set()
        self._exit: tuple[int | None, str] | None = None
        self._taps: list[Tap] = []
        if setup.hook.tap_wire.get_hookimpls():
            launch = Launch(
                provider=setup.provider.name,
                argv=list(plan.cli.argv) if plan.cli else [],
                cwd=plan.options.workdir,
                scratch=scratch,
                env=plan.env,
                secrets=diagnostics.secrets,
            )
            self._taps = setup.hook.tap_wire(launch=launch)

    # The driver's side; `Wire` documents each method.

    def send(self, frame: Frame) -> None:
        self._outbox.append(frame)
        self._queued.fire()

    async def call(self, frame: Frame, id: str | int | None = None) -> Any:
        key = frame["id"] if id is None else id
        self._replies[key] = None
        try:
            self.send(frame)
            with self.flow.awaiting_reply():
                while (reply := self._replies[key]) is None:
                    await self._arrival()
        finally:
            del self._replies[key]
        if reply.error is not None:
            raise reply.error
        return reply.result

    async def write(self, data: Frame | bytes) -> None:
        assert self.stdin is not None, "an attached server has no stdin"
        async with self._writing:
            if isinstance(data, bytes):
                self.record("stdin", data.decode(errors="replace"))
            else:
                self.record("in", data)
            try:
                await self.stdin.send(data if isinstance(data, bytes) else self.framer.encode(data))
            except PIPE_ERRORS:
                return  # The exit that follows says more than a broken pipe does.

    async def close_stdin(self) -> None:
        if self.stdin is not None:
            self.record("eof", None)
            try:
                await self.stdin.aclose()
            except PIPE_ERRORS:
                return

    async def read_line(self) -> str:
        while not self._lines:
            await self._arrival()
        return self._lines.popleft()

    async def feed(self, *frames: Frame) -> None:
        self.receive(frames, _FED_FRAME_BYTES * len(frames))
        await self.flow.wait_for_room()

    def emit(self, *items: Mapped) -> None:
        self._dispatch(items)

    def start(self, function: Callable[[], Awaitable[object]]) -> None:
        self._tasks.start_soon(self._guarded, function, anyio.CancelScope())

    def record(self, direction: str, data: Any) -> None:
        try:
            for tap in self._taps:
                tap(direction, data)
        except Exception as error:
            self._taps = []
            self._fail(error)

    def hide(self, secret: str) -> None:
        self.diagnostics.hide([secret])

    async def version(self) -> str | None:
        if self.executable is None:
            return None
        argv = [str(self.executable), *self._setup.provider.version_args]
        # Through the launchers: a walled-in CLI may have written to its home, or to its own program.
        launchers = self._plan.launchers
        cwd, launcher = (self._plan.options.workdir, chained(launchers)) if launchers else (None, None)
        return version_in(
            await run_command(argv, cwd=cwd, env=self.env, inherit_env=False, timeout=30, launcher=launcher)
        )

    # The core's side.

    def listen(self, listener: Listener | None) -> None:
        self._listener = listener
        self.flow.follow(listener.wants_pause if listener else None)
        if listener is not None:
            held = [self._started, *self._notices] if self._started else list(self._notices)
            self._started = None
            self._notices.clear()
            for event in held:
                listener.accept(event)

    def answer(self, request: Request, answer: Answer) -> None:
        try:
            for frame in self._setup.hook.handle_question(request=request, answer=answer, state=self.state) or ():
                self.send(frame)
        except Exception as error:
            self._fail(error)

    def refuse(self, request: Request) -> None:
        self.answer(request, Deny() if isinstance(request, PermissionRequest) else None)

    def begin_stopping(self) -> None:
        self.flow.reconsider()
        for scope in self._turn_tasks:
            scope.cancel()

    def hang_up(self, exit_code: int | None) -> None:
        self.flow.drain()
        self._exit = (exit_code, self.diagnostics.tail)
        self._arrived.fire()

    async def transmit_queued(self, transmit: Callable[[Frame], Awaitable[None]]) -> None:
        while True:
            while self._outbox:
                await transmit(self._outbox[0])
                self._outbox.popleft()
            self._sent.fire()
            await self._queued.wait()

    async def flush(self) -> None:
        while self._outbox:
            await self._sent.wait()

    def receive(self, values: Sequence[Any], size: int, *, recorded: bool = True) -> None:
        """The hot path: all the frames of one read become one batch."""
        items: list[Mapped] = []
        map_frame, state, tapped = self._map, self.state, bool(self._taps) and recorded
        problem = None
        try:
            for value in values:
                if type(value) is not dict:
                    items += self._map_other(value)
                    continue
                if tapped:
                    self.record("out", value)
                items += map_frame(value, state) or ()
        except Exception as error:
            problem = error
        if not self.heard_a_frame:
            self.heard_a_frame = dict in map(type, values)
        if self._listener is not None:
            self._listener.note_read(size)
        self._dispatch(items)
        if problem is not None:
            self._fail(problem)  # Going on could lose the frame that says the turn failed.

    def receive_stderr(self, data: bytes) -> None:
        self.diagnostics.add(data)
        self.record("err", text := self._stderr_decoder.decode(data))
        if not self._setup.provider.maps_stderr:
            return
        *lines, rest = (self._stderr_line + text).split("\n")
        self._stderr_line = rest[: 2 * _STDERR_LINE_CHARACTERS]  # More than is shown, so that no key is cut in two.
        try:
            for line in lines:
                shown = self.diagnostics.clean(line[: 2 * _STDERR_LINE_CHARACTERS])[:_STDERR_LINE_CHARACTERS]
                self._dispatch(list(self._map({"stderr": shown}, self.state) or ()))
        except Exception as error:
            self._fail(error)

    def _map_other(self, value: Any) -> list[Mapped]:
        if not isinstance(value, Noise):
            self.record("out", value)
            return [Unrecognized(value)]
        self.record("noise", str(value))
        self.diagnostics.add(value.encode() + b"\n")
        if self._setup.provider.framing == "text":
            self._lines.append(str(value))
            self._arrived.fire()
            return []
        text = self.diagnostics.clean(value[: 4 * _NOISE_CHARACTERS])[:_NOISE_CHARACTERS]
        return [Notice("warning", f"Output that is not part of the protocol: {text}")]

    def _dispatch(self, items: Sequence[Mapped]) -> None:
        if items and self._listener is not None and _DELTAS.issuperset(map(type, items)):
            return self._listener.accept_deltas(items)
        for item in items:
            if isinstance(item, Reply):
                if self._replies.get(item.id, item) is None:
                    self._replies[item.id] = item
                    self._arrived.fire()
            elif isinstance(item, Send):
                self.send(item.frame)
            elif isinstance(item, Task):
                self._run_task(item)
            else:
                self._deliver(item)

    def _deliver(self, item: Mapped) -> None:
        if isinstance(item, SessionStarted) and item.parent_id is None:
            self.session_id = item.session_id
        elif isinstance(item, Notice):
            item = attrs.evolve(item, message=self.diagnostics.clean(item.message))
        if self._listener is not None:
            self._listener.accept(item)
        # Between turns, nothing that the agent says or does may be credited to the next one.
        elif isinstance(item, SessionStarted):
            self._started = item
        elif isinstance(item, Notice):
            self._notices.append(attrs.evolve(item, status=None))
        elif isinstance(item, PermissionRequest | QuestionRequest):
            self.refuse(item)
        elif isinstance(item, Preview):
            self.refuse(item.request)
        elif isinstance(item, End):
            self._on_idle_end(item)

    def _run_task(self, task: Task) -> None:
        scope = anyio.CancelScope()
        if self._listener is not None:
            self._turn_tasks.add(scope)
        self._tasks.start_soon(self._guarded, lambda: task.run(self), scope)

    async def _guarded(self, function: Callable[[], Awaitable[object]], scope: anyio.CancelScope) -> None:
        try:
            with scope:
                await function()
        except Exception as error:
            self._fail(error)
        finally:
            self._turn_tasks.discard(scope)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, ProcessExited):
            self._on_error(self.diagnostics.of_exception(error))

    async def _arrival(self) -> None:
        if self._exit is not None:
            raise ProcessExited(*self._exit)
        await self._arrived.wait()
