"""Tasks that a caller's cancellation does not reach."""

import contextvars
import inspect
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio

from hagicode._forks import Origin

log = logging.getLogger("hagicode")

_T = TypeVar("_T")

_running: set[object] = set()  # asyncio holds its tasks weakly.


class Detached:
    """Runs a function beside the caller, outside its cancel scopes. Whoever starts one waits for it.

    A task group would tie a session to the task that opened it, and break when a session is held across
    the `yield` of an async generator, as in a streaming web response.
    """

    def __init__(self, function: Callable[[], Awaitable[object]], context: contextvars.Context | None = None) -> None:
        context = contextvars.copy_context() if context is None else context.copy()
        self._origin = Origin()
        self._done = anyio.Event()
        self._scope = anyio.CancelScope()
        if anyio.get_cancelled_exc_class().__module__.startswith("trio"):
            import trio  # noqa: PLC0415

            try:
                trio.lowlevel.spawn_system_task(self._run, function, context=context)
            except RuntimeError:  # The run is over: it has ended our tasks, and now closes the blocks left open.
                self._done.set()
        else:
            import asyncio  # noqa: PLC0415

            task = asyncio.get_running_loop().create_task(self._run(function), context=context)
            _running.add(task)
            task.add_done_callback(_running.discard)

    async def _run(self, function: Callable[[], Awaitable[object]]) -> None:
        try:
            with self._scope:
                await function()
        except Exception:
            log.exception("A background task failed")
        finally:
            self._done.set()

    @property
    def done(self) -> bool:
        return self._done.is_set()

    def cancel(self) -> None:
        self._scope.cancel()

    async def wait(self, seconds: float | None = None) -> None:
        """Shielded, so without `seconds` the function must end within a deadline of its own."""
        if not self.done and self._origin.is_here:
            with anyio.move_on_after(seconds, shield=True):
                await self._done.wait()


async def run_in(context: contextvars.Context, function: Callable[[], Awaitable[_T]]) -> _T:
    """Awaits a function that raises nothing, under another task's context variables."""
    sending, receiving = anyio.create_memory_object_stream[_T](1)

    async def run() -> None:
        with sending:
            sending.send_nowait(await function())

    task = Detached(run, context)
    try:
        return await receiving.receive()
    finally:
        task.cancel()
        await task.wait(0.1)
        receiving.close()


class Signal:
    """Wakes whoever waits. Unlike an event, it can fire again."""

    def __init__(self) -> None:
        self._event: anyio.Event | None = None

    def fire(self) -> None:
        if self._event is not None:
            self._event.set()
            self._event = None

    async def wait(self) -> None:
        if self._event is None:
            self._event = anyio.Event()
        await self._event.wait()


async def call_handler(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a user's function. A plain one may block, so it gets a thread, which a cancellation leaves behind."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    # In a tuple, because trio refuses a coroutine as a thread's result.
    (value,) = await anyio.to_thread.run_sync(
        lambda: (function(*arguments),), abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
    )
    return await value if inspect.isawaitable(value) else value
