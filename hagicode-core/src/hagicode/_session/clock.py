"""A turn's deadlines. They stand still while a request waits for a person."""

import time
from collections.abc import Callable

import anyio

from hagicode._tasks import Detached, Signal


class TurnClock:
    def __init__(self) -> None:
        self._paused_at: float | None = None
        self._paused_for = 0.0
        self._alarms: dict[str, tuple[float, Callable[[], None]]] = {}
        self._changed = Signal()
        self._task: Detached | None = None

    def now(self) -> float:
        return (self._paused_at or time.monotonic()) - self._paused_for

    def set_paused(self, paused: bool) -> None:
        if paused and self._paused_at is None:
            self._paused_at = time.monotonic()
        elif not paused and self._paused_at is not None:
            self._paused_for += time.monotonic() - self._paused_at
            self._paused_at = None
            self._changed.fire()

    def set(self, name: str, seconds: float | None, action: Callable[[], None]) -> None:
        if seconds is None:
            return self.clear(name)
        self._alarms[name] = (self.now() + seconds, action)
        self._changed.fire()
        if self._task is None:
            self._task = Detached(self._run)

    def clear(self, name: str) -> None:
        self._alarms.pop(name, None)

    async def stop(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await self._task.wait()
        self._alarms.clear()

    async def _run(self) -> None:
        while True:
            wait = None
            if self._alarms and self._paused_at is None:
                name, (due, action) = min(self._alarms.items(), key=lambda alarm: alarm[1][0])
                if (wait := due - self.now()) <= 0:
                    del self._alarms[name]
                    action()
                    await anyio.lowlevel.checkpoint()
                    continue
            with anyio.move_on_after(wait):
                await self._changed.wait()
