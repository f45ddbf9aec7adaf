"""When reading from a CLI pauses, so that a slow caller costs no memory."""

import contextlib
from collections.abc import Callable, Iterator

from hagicode._tasks import Signal


class Flow:
    def __init__(self) -> None:
        self.is_paused = False
        self._wants_pause: Callable[[], bool] | None = None
        self._awaited_replies = 0
        self._is_draining = False
        self._changed = Signal()

    def follow(self, wants_pause: Callable[[], bool] | None) -> None:
        self._wants_pause = wants_pause
        self.reconsider()

    def reconsider(self) -> None:
        """The caller has caught up, or the turn is stopping."""
        self._changed.fire()

    def drain(self) -> None:
        """Never pauses again: the process is ending, and its last frames must be read."""
        self._is_draining = True
        self.reconsider()

    @contextlib.contextmanager
    def awaiting_reply(self) -> Iterator[None]:
        """A call's reply may lie behind the backlog, so reading goes on meanwhile."""
        self._awaited_replies += 1
        self.reconsider()
        try:
            yield
        finally:
            self._awaited_replies -= 1

    async def wait_for_room(self) -> None:
        while self._wants_pause and self._wants_pause() and not self._awaited_replies and not self._is_draining:
            self.is_paused = True
            try:
                await self._changed.wait()
            finally:
                self.is_paused = False
