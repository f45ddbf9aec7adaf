"""One agent's life: its terminal, its hook socket and its containment, all feeding an observer."""

import contextlib
import logging
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import anyio
import attrs
from anyio.abc import SocketListener

from hagicode import ExecutableNotFound, InvalidOption
from hagicode.process import Containment, find_executable, read_version, resolve_environment
from hagicode_observe import _runtime
from hagicode_observe._adapters import find_adapter
from hagicode_observe._adapters.base import Launch
from hagicode_observe._listener import HookListener
from hagicode_observe._observer import DrivenObserver
from hagicode_observe._pty import Pty
from hagicode_observe._states import Change, Mode

log = logging.getLogger("hagicode")

_DRAIN_SECONDS = 0.5
# The terminal is ours, not the one that the host happens to run in.
_OWN_TERMINAL = {"TERM": "xterm-256color"} | dict.fromkeys(("TMUX", "STY", "TERM_PROGRAM", "COLUMNS", "LINES"))


@attrs.frozen(kw_only=True)
class Attachment:
    """A person's terminal, which shows the output and answers the queries."""

    show: Callable[[bytes], None]
    modes: list[Any] | None
    wrapper: Sequence[str]


@attrs.frozen(kw_only=True)
class Request:
    agent: str
    args: Sequence[str]
    mode: Mode
    size: tuple[int, int]
    cwd: str | os.PathLike[str] | None = None
    env: Mapping[str, str | None] = attrs.Factory(dict)
    inherit_env: bool = True
    executable: str | os.PathLike[str] | None = None
    ownership_file: str | os.PathLike[str] | None = None
    attachment: Attachment | None = None


class Watched:
    """Call `start`, and then `run`, which cleans up however it ends."""

    pty: Pty
    launch: Launch

    def __init__(self, request: Request, on_change: Callable[[Change], None]) -> None:
        _runtime.require_terminals()
        self._request, self._on_change = request, on_change
        self.adapter = find_adapter(request.agent)
        self.observer = DrivenObserver(
            self.adapter, self._changed, mode=request.mode, size=request.size, terminal=os.urandom(4).hex()
        )
        self.listeners: set[Callable[[Change], None]] = set()
        self.size = request.size
        self.ended = anyio.Event()
        self._cleanup = contextlib.AsyncExitStack()
        self._listener: SocketListener | None = None
        self._progress = anyio.Event()
        self._timer, self._life = anyio.CancelScope(), anyio.CancelScope()

    async def start(self) -> None:
        try:
            await self._start(self._request)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await self._cleanup.aclose()
            raise

    async def _start(self, request: Request) -> None:
        attached = request.attachment
        env = resolve_environment({} if attached else _OWN_TERMINAL, request.env, inherit=request.inherit_env)
        cwd = Path(request.cwd or ".").absolute()
        if not cwd.is_dir():
            raise InvalidOption(f"The working folder {str(cwd)!r} does not exist. Create it, or name another.")
        known = None if os.path.dirname(request.agent) else self.adapter.executable or self.adapter.name
        program = request.executable or known or request.agent
        if not (executable := find_executable(program, env=env)):
            raise ExecutableNotFound(f"{program} was not found. Install it, or give its path.")
        scratch = _runtime.make_scratch()
        self._cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
        self._hooks = HookListener(scratch, self.adapter.name)
        if request.mode == "pty_fallback":
            env = {name: value for name, value in env.items() if name not in self._hooks.env}
        else:
            self._listener = await self._cleanup.enter_async_context(await self._hooks.open())
            env |= self._hooks.env
        self.launch = launch = Launch(
            executable=executable,
            args=list(request.args),
            env=env,
            cwd=cwd,
            scratch=scratch,
            mode=request.mode,
            receiver=self._hooks.receiver,
            attached=bool(attached),
            version=await self._version(executable, env),
        )
        await self.adapter.prepare(launch)
        # For a person, what the agent detaches on purpose stays, as it would without us.
        self._containment = Containment(
            keep_detached=bool(attached), ownership_file=request.ownership_file, scratch=scratch
        )
        self._cleanup.callback(self._containment.kill)
        self.pty = Pty(
            [*(attached.wrapper if attached else ()), str(launch.executable), *launch.args],
            cwd=launch.cwd,
            env=launch.env | self._containment.env,
            size=request.size,
            modes=attached.modes if attached else None,
        )
        self._cleanup.callback(self.pty.close)
        self._containment.adopt(self.pty.pid)
        self._changed(self.observer.current)

    async def _version(self, executable: Path, env: Mapping[str, str]) -> str | None:
        if not (tested := self.adapter.tested_versions):
            return None
        version = await read_version([executable, "--version"], env=env, inherit_env=False)
        if version and version not in tested:
            message = "%s %s is not a tested version (%s), so its states and answers may be misread."
            log.warning(message, self.adapter.name, version, ", ".join(tested))
        return version

    async def run(self) -> None:
        drained, code = anyio.Event(), None
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._read, drained)
                tasks.start_soon(self._keep_time)
                if self._listener:
                    tasks.start_soon(self._hooks.serve, self._listener, self._hear_hook)
                with self._life:
                    code = await self.pty.wait()
                await self._containment.end()
                with anyio.move_on_after(_DRAIN_SECONDS):
                    await drained.wait()
                tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                await self._containment.end()
                final_code = await self.pty.wait()
                await self._cleanup.aclose()
            self.observer.exited(final_code, expected=code is None)
            self.ended.set()
            self._announce()

    def resize(self, columns: int, rows: int) -> None:
        self.observer.resize(columns, rows)
        self.pty.resize(columns, rows)
        self.size = columns, rows

    def stop(self) -> None:
        self._life.cancel()

    def note_members(self) -> None:
        self._containment.note_members()

    async def until(self, condition: Callable[[], object]) -> None:
        """Returns when `condition` holds, or the agent has ended."""
        while not (condition() or self.ended.is_set()):
            await self._progress.wait()

    async def _read(self, drained: anyio.Event) -> None:
        attached = self._request.attachment
        while output := await self.pty.read():
            with self._observing():
                if reply := self.observer.feed(output, answer_queries=not attached):
                    self.pty.write_now(reply)
            if attached:
                attached.show(output)
        drained.set()

    def _hear_hook(self, payload: dict[str, Any]) -> None:
        with self._observing():
            self.observer.feed_hook(payload)

    async def _keep_time(self) -> None:
        """Sleeps for ever while nothing is pending, so that an idle terminal costs nothing."""
        while True:
            with anyio.CancelScope() as self._timer:
                self._set_timer()
                await anyio.sleep_forever()
            with self._observing():
                self.observer.tick()

    def _set_timer(self) -> None:
        due = self.observer.due
        self._timer.deadline = due if due == math.inf else anyio.current_time() + max(due - time.monotonic(), 0.001)

    @contextlib.contextmanager
    def _observing(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # A third party's adapter must not end this agent, or any other.
            log.exception("The adapter %s failed", self.adapter.name)
        self._set_timer()
        self._announce()

    def _announce(self) -> None:
        self._progress.set()
        self._progress = anyio.Event()

    def _changed(self, change: Change) -> None:
        _runtime.publish(self.launch.scratch, change, pid=self.pty.pid, cwd=self.launch.cwd)
        for listener in (self._on_change, *self.listeners):
            listener(change)
