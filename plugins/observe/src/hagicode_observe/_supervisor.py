"""Launches agents, and hands their changes to subscribers."""

import collections
import os
import weakref
from collections.abc import Mapping, Sequence
from types import TracebackType
from typing import Self

import anyio
from anyio.abc import TaskGroup

from hagicode import InvalidOption, UsageError
from hagicode_observe._runtime import require_terminals
from hagicode_observe._states import Change, Mode
from hagicode_observe._terminal import Terminal
from hagicode_observe._watched import Request, Watched


class Subscription:
    """The changes from the moment of subscribing, until the supervisor closes. `dropped` counts those lost."""

    def __init__(self, backlog: int) -> None:
        self.dropped = 0
        self._changes: collections.deque[Change] = collections.deque(maxlen=backlog)
        self._arrived = anyio.Event()
        self._is_closed = False

    def close(self) -> None:
        """Ends the iteration after the changes that have already arrived."""
        self._is_closed = True
        self._arrived.set()

    def _put(self, change: Change) -> None:
        if not self._is_closed:
            self.dropped += len(self._changes) == self._changes.maxlen
            self._changes.append(change)
            self._arrived.set()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Change:
        await anyio.lowlevel.checkpoint()
        while not self._changes:
            if self._is_closed:
                raise StopAsyncIteration
            if self._arrived.is_set():
                self._arrived = anyio.Event()
            await self._arrived.wait()
        return self._changes.popleft()


class Supervisor:
    """Owns the agents that it launches: leaving its `async with` block ends them, and all that they started."""

    def __init__(self, *, ownership_file: str | os.PathLike[str] | None = None) -> None:
        self._ownership_file = ownership_file
        self._tasks: TaskGroup | None = None
        self._terminals: dict[Watched, Terminal] = {}
        self._subscriptions: weakref.WeakSet[Subscription] = weakref.WeakSet()

    async def __aenter__(self) -> Self:
        require_terminals()
        if self._tasks:
            raise UsageError("This supervisor is open already. Share it, or make another.")
        self._tasks = await anyio.create_task_group().__aenter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        tasks, self._tasks = self._tasks, None
        assert tasks
        for watched in self._terminals:
            watched.stop()
        try:
            await tasks.__aexit__(None, None, None)  # The caller's exception stays bare, outside any group.
        finally:
            for subscription in self._subscriptions:
                subscription.close()

    @property
    def terminals(self) -> tuple[Terminal, ...]:
        """Those that have not ended."""
        return tuple(self._terminals.values())

    def subscribe(self, *, backlog: int = 10_000) -> Subscription:
        """A subscriber that falls more than `backlog` changes behind loses the oldest; nobody waits for it."""
        if backlog < 1:
            raise InvalidOption(f"The backlog must be at least 1, not {backlog}.")
        self._require_open()
        self._subscriptions.add(subscription := Subscription(backlog))
        return subscription

    async def launch(
        self,
        agent: str,
        args: Sequence[str] = (),
        *,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str | None] | None = None,
        inherit_env: bool = True,
        executable: str | os.PathLike[str] | None = None,
        mode: Mode = "hybrid",
        size: tuple[int, int] = (120, 40),
    ) -> Terminal:
        """Starts `agent`, an adapter's name or any program, and returns while it is `starting`."""
        self._require_open()
        if isinstance(args, str):
            raise InvalidOption("`args` is a list of arguments, not one string.")
        request = Request(
            agent=agent,
            args=args,
            cwd=cwd,
            env=env or {},
            inherit_env=inherit_env,
            executable=executable,
            mode=mode,
            size=size,
            ownership_file=self._ownership_file,
        )
        watched = Watched(request, self._publish)
        await watched.start()
        if self._tasks is None:  # It closed meanwhile.
            watched.stop()
            await watched.run()
        tasks = self._require_open()
        self._terminals[watched] = terminal = Terminal(watched)
        tasks.start_soon(self._run, watched)
        return terminal

    def _require_open(self) -> TaskGroup:
        if self._tasks is None:
            raise UsageError("The supervisor is not open. Use it inside `async with Supervisor() as supervisor:`.")
        return self._tasks

    async def _run(self, watched: Watched) -> None:
        try:
            await watched.run()
        finally:
            del self._terminals[watched]

    def _publish(self, change: Change) -> None:
        for subscription in self._subscriptions:
            subscription._put(change)
