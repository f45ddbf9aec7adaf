"""The life of one CLI process, from spawn to the end of its tree."""

import contextlib
import functools
import logging
import math
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import anyio
import attrs
from anyio.abc import ByteReceiveStream, Process

from hagicode._contract.driver import Driver, Failure, ProcessExited, Relaunch
from hagicode._contract.signals import End
from hagicode._errors import HagicodeError, UsageError
from hagicode._options import Options
from hagicode._process.containment import Containment
from hagicode._process.spawn import PIPE_ERRORS, spawn
from hagicode._prompt import Prompt
from hagicode._results import TurnError
from hagicode._session.diagnostics import Diagnostics
from hagicode._session.launch import Plan, Resources
from hagicode._session.link import Link
from hagicode._session.setup import Setup
from hagicode._tasks import Detached
from hagicode._wire.framing import FrameTooLarge

log = logging.getLogger("hagicode")

# With the interrupt's second and the containment's own waits, these add up to less than the promised 3 s.
_DRIVER_CLOSE_SECONDS = 0.3
_EXIT_SECONDS = 0.6
_HOOK_CLOSE_SECONDS = 1.5  # From the start of the close, so it overlaps those.
_LEAST_HOOK_SECONDS = 0.2

_LAST_WORDS_SECONDS = 0.3
_READ_BYTES = 16 * 1024  # Larger reads make batches that no longer fit the CPU's cache.
_LARGE_READ_BYTES = 1024 * 1024


class Lost(Exception):
    """The connection is unusable."""

    def __init__(self, error: TurnError) -> None:
        self.error = error


class _OneShot(Driver[Options, Any]):
    """For a provider without a driver: one process a turn, with the prompt on stdin."""

    async def prompt(self, prompt: Prompt) -> None:
        await self.wire.write(prompt.text.encode(errors="replace"))
        await self.wire.close_stdin()


class Connection:
    """Owns `resources` once it exists."""

    def __init__(
        self,
        setup: Setup,
        plan: Plan,
        resources: Resources,
        diagnostics: Diagnostics,
        on_fault: Callable[[TurnError], None],
    ) -> None:
        self.error: TurnError | None = None
        self.diagnostics = diagnostics
        self._setup, self._plan, self._resources, self._on_fault = setup, plan, resources, on_fault
        self._tasks = anyio.create_task_group()
        self.link = link = Link(
            setup,
            plan,
            resources.scratch,
            diagnostics,
            self._tasks,
            on_error=self.fail,
            on_idle_end=self._end_outside_a_turn,
        )
        self.driver: Driver[Any, Any] = (setup.provider.driver or _OneShot)(link, plan.options, link.state)
        self._spawn_error: Exception | None = None
        self._containment: Containment | None = None
        self._driving: set[anyio.CancelScope] = set()
        self._is_open = False
        self._spawned, self._closing = anyio.Event(), anyio.Event()
        self._hooks_deadline = math.inf
        resources.hooks.on_crash = lambda error: self.fail(diagnostics.of_exception(error))
        self._life = Detached(self._live)

    @property
    def usable(self) -> bool:
        return not self._closing.is_set()

    async def open(self) -> None:
        await self._spawned.wait()
        if self._spawn_error is not None:
            raise self._spawn_error
        if self.error is not None:
            raise Lost(self.error)
        try:
            await self.drive(self.driver.open)
            if self.error is not None:
                raise Lost(self.error)
        except Lost as lost:
            raise Lost(await self.with_version(lost.error)) from None
        self._is_open = True

    async def with_version(self, error: TurnError) -> TurnError:
        """A CLI that refuses its arguments is most often of another version than the tested one."""
        version = None
        if error.exit_code and not self.link.heard_a_frame and self.diagnostics.blames_arguments:
            with anyio.move_on_after(1), contextlib.suppress(HagicodeError):
                version = await self.link.version()
        return attrs.evolve(error, message=f"{error.message} (version {version})") if version else error

    async def drive(self, method: Callable[[], Awaitable[None]], *, passing: tuple[type[Exception], ...] = ()) -> None:
        """Runs a method of the driver. Raises `Lost` if it fails, or if the process goes away meanwhile."""
        with anyio.move_on_after(None if self.usable else _LAST_WORDS_SECONDS) as scope:
            self._driving.add(scope)
            try:
                return await method()
            except ProcessExited:
                pass
            except Exception as error:
                if isinstance(error, (Relaunch, UsageError, *passing)):
                    raise
                if isinstance(error, Failure) and self.error and self.error.kind == "crashed":
                    # The driver read the real cause from the dead CLI's stderr.
                    message = self.diagnostics.clean(error.message)
                    self.error = attrs.evolve(self.error, kind=error.kind, message=message)
                self.fail(self.diagnostics.of_exception(error))
            finally:
                self._driving.discard(scope)
        raise Lost(self.error or TurnError("crashed", "The session was closed"))

    def fail(self, error: TurnError) -> None:
        """Kills the tree at once, and tells whoever waits for it."""
        if not self.usable:
            return
        self.error = self.diagnostics.complete(error)
        self.kill()
        self.link.emit(End(self.error, retire=True))
        log.info("%s: the process was dropped (%s)", self._setup.provider.name, error.kind)
        if self._is_open:
            self._on_fault(self.error)

    def kill(self) -> None:
        if self._containment is not None:
            self._containment.kill()
        self.retire()

    def retire(self) -> None:
        """Starts an orderly end."""
        self._closing.set()
        self._hooks_deadline = min(self._hooks_deadline, anyio.current_time() + _HOOK_CLOSE_SECONDS)
        self.link.hang_up(self.error.exit_code if self.error else None)
        for scope in self._driving:
            scope.deadline = min(scope.deadline, anyio.current_time() + _LAST_WORDS_SECONDS)

    async def close(self) -> None:
        self.retire()
        await self._life.wait()

    async def _live(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                try:
                    await self._serve(await self._spawn(stack))
                except Exception as error:
                    self._spawn_error = error
        finally:
            self.retire()
            self._spawned.set()
            await self._resources.close(max(self._hooks_deadline - anyio.current_time(), _LEAST_HOOK_SECONDS))

    async def _spawn(self, stack: AsyncExitStack) -> Process | None:
        options, wanted = self._plan.options, self._plan.spawn
        if wanted is None or not self.usable:
            return None
        self._containment = Containment(
            keep_detached=options.keep_detached, ownership_file=options.ownership_file, scratch=self._resources.scratch
        )
        executable, *arguments = wanted.argv
        process = await stack.enter_async_context(
            spawn(Path(executable), arguments, cwd=wanted.cwd, env=wanted.env, containment=self._containment)
        )
        self.link.stdin = process.stdin
        log.debug("%s: started process %d", self._setup.provider.name, process.pid)
        return process

    async def _serve(self, process: Process | None) -> None:
        link = self.link
        async with self._tasks:
            link.start(functools.partial(link.transmit_queued, self.driver.transmit))
            if process is not None:
                link.start(functools.partial(self._watch, process))
            self._spawned.set()
            await self._closing.wait()
            await self._shut_down(process)
            self._tasks.cancel_scope.cancel()
        link.record("exit", None if process is None else process.returncode)

    def _end_outside_a_turn(self, end: End) -> None:
        if end.retire or (end.error and not self._is_open):
            self.fail(end.error or TurnError("protocol", "The process can serve no further turn"))

    async def _shut_down(self, process: Process | None) -> None:
        with anyio.move_on_after(_DRIVER_CLOSE_SECONDS), contextlib.suppress(Exception):
            await self.driver.close()
        if process is None or self._containment is None:
            return
        if process.returncode is None and self.error is None and self._setup.provider.framing != "text":
            self._containment.note_members()
            with anyio.move_on_after(_EXIT_SECONDS):
                await self.link.flush()
                await self.link.close_stdin()
                await process.wait()
        await self._containment.end()
        with anyio.move_on_after(0.1):
            await process.wait()

    async def _watch(self, process: Process) -> None:
        """Follows the exit as well as the pipes, which a grandchild can keep open."""
        assert process.stdout and process.stderr and self._containment
        link, open_pipes = self.link, {process.stdout, process.stderr}
        exit_wait = anyio.CancelScope()

        async def read(reader: Callable[[ByteReceiveStream], Awaitable[None]], stream: ByteReceiveStream) -> None:
            await reader(stream)
            open_pipes.discard(stream)
            if stream is process.stdout:
                exit_wait.deadline = anyio.current_time() + _EXIT_SECONDS

        link.start(functools.partial(read, self._read_frames, process.stdout))
        link.start(functools.partial(read, self._read_stderr, process.stderr))
        with exit_wait:
            await process.wait()
        if not self.usable:
            return
        exit_code = process.returncode
        link.flow.drain()
        self._containment.kill()
        for _ in range(50):  # Counted, not timed: a blocked event loop must not cost the last frames.
            if not open_pipes:
                break
            await anyio.sleep(0.01)
        self.fail(self.diagnostics.crash(exit_code))

    async def _read_frames(self, stdout: ByteReceiveStream) -> None:
        link, framer = self.link, self.link.framer
        while True:
            try:
                data = await stdout.receive(_READ_BYTES if len(framer.pending) < _READ_BYTES else _LARGE_READ_BYTES)
            except PIPE_ERRORS:
                return link.receive(framer.finish(), 0)
            try:
                link.receive(framer.feed(data), len(data))
            except FrameTooLarge as error:
                return self.fail(TurnError("protocol", str(error)))
            await link.flow.wait_for_room()

    async def _read_stderr(self, stderr: ByteReceiveStream) -> None:
        with contextlib.suppress(*PIPE_ERRORS):
            async for data in stderr:
                self.link.receive_stderr(data)
