"""Runs coroutines for blocking callers, on an event loop in a thread of its own.

anyio's portal will not do. A Ctrl-C can come between any two of the caller's instructions, and there it leaves the
lock of a future held. And the last reference to a block can be dropped in any thread, after a fork, or when the
loop's thread has been stopped for good. So the caller's side takes no lock, and each of its steps may be repeated.
"""

import _thread
import asyncio
import atexit
import contextlib
import contextvars
import math
import queue
import sys
import threading
import time
import weakref
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, Generic, TypeVar

import anyio

from hagicode._errors import UsageError
from hagicode._forks import Origin
from hagicode._process import scratch  # noqa: F401  (its clean-up at exit must be registered first, to run last)
from hagicode._process.shortage import shortage_in

_T = TypeVar("_T")

_WAKE_SECONDS = 0.1  # Python acts on a signal that came just before a wait only once the wait ends.
_CLOSE_SECONDS = 3.5  # A little more than a close may take.

_loops: set["Loop"] = set()


class _Job:
    """One function on a loop. Only `stop` and `wait` are for other threads."""

    def __init__(self, loop: "Loop", function: Callable[[], Awaitable[Any]]) -> None:
        self.loop, self._function = loop, function
        self.context = contextvars.copy_context()
        self.outcome: list[Any] = []
        self.error: BaseException | None = None
        self.has_begun = self.has_ended = self.is_stopping = False
        self.on_stop: Callable[[], None] = lambda: None
        self.woken: queue.SimpleQueue[None] = queue.SimpleQueue()

    async def run(self) -> None:
        if sniffio := sys.modules.get("sniffio"):  # The caller's context may say trio.
            sniffio.current_async_library_cvar.set("asyncio")
        try:
            with anyio.CancelScope() as scope:
                self.on_stop = scope.cancel
                if not self.is_stopping:
                    self.outcome.append(await self._function())
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            self.error = error

    def end(self) -> None:
        self.has_ended = True
        self.woken.put(None)

    @property
    def is_over(self) -> bool:
        # A Ctrl-C may have come before the job was handed over. If it begins after all, it sees `is_stopping`.
        return self.has_ended or (self.is_stopping and not self.has_begun) or self.loop.has_ended

    def stop(self) -> None:
        if not self.has_ended and self.loop.origin.is_here:
            self.is_stopping = True
            self.loop.soon(lambda: self.on_stop())  # noqa: PLW0108  (looked up on the loop)

    def wait(self, seconds: float = math.inf, until: Callable[[], object] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while not (self.is_over or until()) and time.monotonic() < deadline and self.loop.can_be_awaited:
            with contextlib.suppress(queue.Empty):
                self.woken.get(timeout=_WAKE_SECONDS)

    def finish(self, seconds: float = math.inf) -> None:
        """Stops the job and waits for that. One Ctrl-C meanwhile does not cut that short."""
        try:
            self.stop()
            self.wait(seconds)
        except KeyboardInterrupt:
            self.stop()
            self.wait(seconds)
            raise

    def raise_error(self) -> None:
        error, self.error = self.error, None
        if error is not None:
            try:
                raise error
            finally:
                del error  # Or its traceback would keep the caller's frames until the next collection.


class Loop:
    """Starts with its first job, and ends with it."""

    def __init__(self) -> None:
        self.origin = Origin()
        self.has_ended = False
        self._first: _Job | None = None
        self._others: dict[_Job, asyncio.Task[None]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread_id: int | None = None
        self._is_exiting = False

    @property
    def can_be_awaited(self) -> bool:
        return self.origin.is_here and self._thread_id != threading.get_ident() and not sys.is_finalizing()

    def call(self, function: Callable[[], Awaitable[_T]]) -> _T:
        """Ctrl-C cancels the call."""
        job = _Job(self, function)
        try:
            self.start(job)
            job.wait()
        finally:
            job.finish()
        job.raise_error()
        if not job.outcome:
            raise self.closed()
        value: _T = job.outcome[0]
        return value

    def closed(self) -> BaseException:
        if self._is_exiting and threading.current_thread() is not threading.main_thread():
            return SystemExit()  # Ends a daemon thread without a traceback.
        return UsageError("This session or pool is closed. Use it inside its `with` block.")

    def start(self, job: _Job) -> None:
        self.origin.require()
        if self._thread_id == threading.get_ident() and not self.has_ended:
            raise UsageError("An `async` handler or tool cannot make blocking calls on its own session. Use `def`.")
        if sys.is_finalizing():
            raise UsageError("Python is shutting down, so no session can be used.")
        if self._first is not None:
            return self.soon(lambda: self._begin(job))
        self._first = job
        try:
            _thread.start_new_thread(self._launch, (job,))  # `Thread.start` takes a lock.
        except RuntimeError as error:
            self._end(job, error)

    def soon(self, callback: Callable[[], None]) -> None:
        if (loop := self._loop) is not None:
            with contextlib.suppress(RuntimeError):  # It is closed, which the job's waiter will see.
                loop.call_soon_threadsafe(callback)

    # In the loop's thread.

    def _launch(self, first: _Job) -> None:
        _loops.add(self)
        first.has_begun = True
        try:
            threading.Thread(
                target=contextvars.Context().run, args=(self._run, first), name="hagicode", daemon=True
            ).start()
        except RuntimeError as error:
            self._end(first, error)

    def _run(self, first: _Job) -> None:
        self._thread_id = threading.get_ident()
        try:
            anyio.run(self._main, first)
        except BaseException as error:
            self._end(first, error)
        else:
            self._end(first, None)

    async def _main(self, first: _Job) -> None:
        self._loop = asyncio.get_running_loop()
        await self._loop.create_task(first.run(), context=first.context)
        while self._others:
            for job in self._others:
                job.is_stopping = True
                job.on_stop()
            await asyncio.wait(self._others.values())
        self._loop = None

    def _begin(self, job: _Job) -> None:
        def end(_: object) -> None:
            del self._others[job]
            job.end()

        if self._loop is not None:
            job.has_begun = True
            self._others[job] = self._loop.create_task(job.run(), context=job.context)
            self._others[job].add_done_callback(end)

    def _end(self, first: _Job, error: BaseException | None) -> None:
        if error is not None and first.error is None:
            first.error = shortage_in(error, "No event loop can be started") or error
        self._loop, self.has_ended = None, True
        _loops.discard(self)
        first.end()


class Block(Generic[_T]):
    """An async context manager, entered on a loop. Dropping the last reference to it leaves it too."""

    def __init__(
        self, loop: Loop, manager: Callable[[], AbstractAsyncContextManager[_T]], within: object = None
    ) -> None:
        self.loop, self._within = loop, within  # Kept, so that it is not dropped first.
        self._entered: list[_T] = []
        entered = self._entered
        dropped: list[object] = []

        async def hold() -> None:
            async with manager() as value:
                left = anyio.Event()
                job.on_stop = left.set
                entered.append(value)
                job.woken.put(None)
                if not job.is_stopping:
                    await left.wait()
            dropped.clear()

        self._job = job = _Job(loop, hold)
        dropped.append(weakref.ref(self, lambda _: job.stop()))

    def enter(self) -> _T:
        job = self._job
        if job.has_begun:
            raise UsageError("This block has been entered before. Make a new one for each `with`.")
        try:
            self.loop.start(job)
            job.wait(until=lambda: self._entered)
            if not self._entered:
                job.raise_error()
                raise self.loop.closed()
            return self._entered[0]
        except BaseException:
            job.finish()
            raise

    def leave(self, exception: type[BaseException] | None) -> None:
        # The collector may close a generator in a thread that holds something which the loop needs.
        self._job.finish(_CLOSE_SECONDS if exception is GeneratorExit else math.inf)
        self._job.raise_error()


@atexit.register
def _close_all() -> None:
    """The last moment at which the loops' threads still run."""
    jobs = [loop._first for loop in list(_loops) if loop._first is not None]
    deadline = time.monotonic() + _CLOSE_SECONDS
    for job in jobs:
        job.loop._is_exiting = True
        job.stop()
    for job in jobs:
        job.wait(deadline - time.monotonic())
