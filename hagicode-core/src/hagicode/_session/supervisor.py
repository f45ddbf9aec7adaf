"""Holds what hooks open, each in a task of its own, so that none can hang or cancel the core."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Generic, TypeVar

import anyio

from hagicode._tasks import Detached, Signal

_T = TypeVar("_T")
_UNWIND_SECONDS = 0.1


class _Held(Generic[_T]):
    def __init__(
        self, manager: AbstractAsyncContextManager[_T], changed: Signal, on_crash: Callable[[Exception], None]
    ) -> None:
        self.value: list[_T] = []
        self.released, self.left = anyio.Event(), anyio.Event()
        self._manager, self._changed, self._on_crash = manager, changed, on_crash
        self.task = Detached(self._hold)

    async def _hold(self) -> None:
        crash: Exception | None = None
        try:
            async with self._manager as value:
                self.value.append(value)
                self._changed.fire()
                await self.released.wait()
        except Exception as error:
            crash = error
        finally:
            if crash is not None or not self.released.is_set():
                self._on_crash(crash or RuntimeError("its context manager ended while it was in use"))
            self.left.set()


class Supervisor:
    def __init__(self) -> None:
        self.crash: Exception | None = None
        self.on_crash: Callable[[Exception], None] = lambda error: None
        self._held: list[_Held[object]] = []
        self._changed = Signal()

    async def enter(self, manager: AbstractAsyncContextManager[_T]) -> _T:
        """Raises `crash`, if this or an earlier one has crashed by then."""
        held = _Held(manager, self._changed, self._note_crash)
        self._held.append(held)  # type: ignore[arg-type]
        while not held.value and self.crash is None:
            await self._changed.wait()
        if self.crash is not None:
            raise self.crash
        return held.value[0]

    async def leave(self, limit: anyio.CancelScope) -> bool:
        """Leaves them, the latest first, and cancels what is left when `limit` ends. Says if all were in time."""
        if not self._held:
            return True
        limit.shield = True
        with limit:
            for held in reversed(self._held):
                held.released.set()
                if not held.value:
                    held.task.cancel()
                await held.left.wait()
        late, self._held = [held for held in self._held if not held.left.is_set()], []
        for held in late:
            held.released.set()
            held.task.cancel()
        for held in late:
            await held.task.wait(_UNWIND_SECONDS / len(late))
        return not late

    def _note_crash(self, error: Exception) -> None:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        self.crash = self.crash or error
        self._changed.fire()
        self.on_crash(error)
