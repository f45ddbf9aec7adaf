"""Keeps a process and its offspring from outliving their use."""

import contextlib
import logging
import math
import os
import signal
import sys
import time
from collections.abc import Callable

import anyio
import psutil

from hagicode._errors import HagicodeError
from hagicode._forks import Origin, after_fork
from hagicode._process import ownership, tree, zombies
from hagicode._process.guardian import guardian

log = logging.getLogger("hagicode")

TERMINATE_SECONDS = 0.6
_ERASE_SECONDS = 0.05  # Fits into what an unanswered interrupt leaves of its second.

_roots: set[int] = set()
after_fork(_roots.clear)


class Containment:
    """Contains one process tree.

    Start the process with `env` added to its environment, pass its id to `adopt`, and call `end` when done with it.
    If the host dies first, the tree is killed and the folder `scratch` is removed. In a fork, it ends nothing.
    """

    def __init__(
        self,
        *,
        keep_detached: bool = False,
        ownership_file: str | os.PathLike[str] | None = None,
        scratch: str | os.PathLike[str] | None = None,
    ) -> None:
        marker = ownership.MARKER_PREFIX + os.urandom(8).hex().upper()
        self.env = {marker: "1"}
        self._tree = tree.Tree(marker, keep_detached=keep_detached, scratch=os.fspath(scratch) if scratch else None)
        self._origin = Origin()
        self._listing = ownership.Listing(ownership_file, marker) if ownership_file else None
        self._pid = 0
        self._is_ours_alone = False
        self._known: list[psutil.Process] = []
        self._close_job: Callable[[], None] = lambda: None
        self._ended_at: float | None = None
        self._publish()  # Before the process exists: the marker alone finds it.

    def _publish(self) -> None:
        if self._listing:
            self._listing.set(self._tree)
        guardian.watch(self._tree)

    async def _ready_to_spawn(self) -> None:
        """Waits until the tree is in the ownership file. `kill` breaks the wait."""
        self._is_ours_alone = True
        if (listing := self._listing) and (listing.is_pending or listing.problem):
            await _while(lambda: listing.is_pending and self._ended_at is None, math.inf)
            if self._ended_at is not None:
                log.warning("A start was given up while another program held %s.lock", listing.path)
            if listing.problem:
                raise listing.problem
        if self._ended_at is not None:
            raise HagicodeError("The process was stopped before it had started.")

    def adopt(self, pid: int) -> None:
        self._origin.require()
        self._pid, self._ended_at = pid, None  # A kill that came while the process was starting has missed it.
        started = None
        with contextlib.suppress(OSError):  # No descriptors are left. The marker still finds it.
            started = tree.start_time(pid)
        if started is None:
            return
        self._tree = self._tree._replace(pid=pid, started=started)
        _roots.add(pid)
        if sys.platform == "win32":
            from hagicode._process.job import Job  # noqa: PLC0415

            self._close_job = Job(pid, keep_detached=self._tree.keep_detached).close
        if zombies.fall_to_us():
            with contextlib.suppress(psutil.Error, OSError):
                zombies.claim(pid, [root := psutil.Process(pid)])
                zombies.claim(pid, root.children(recursive=True))
        self._publish()

    def note_members(self) -> None:
        """Call before asking the root to exit: afterwards, a child that cleared its environment cannot be traced."""
        with contextlib.suppress(OSError):
            self._known = tree.members(self._tree, self._known, _roots - {self._tree.pid})

    async def end(self, grace: float = TERMINATE_SECONDS) -> None:
        """Asks every process to terminate, and kills those left after `grace` seconds. Shielded."""
        if not self._origin.is_here:
            return
        with anyio.CancelScope(shield=True):
            try:
                if grace and self._ended_at is None:
                    with contextlib.suppress(OSError):  # `kill` does without descriptors.
                        await self._terminate(grace)
            finally:
                self.kill()
            with contextlib.suppress(OSError):
                await self._vanish(tree.VANISH_SECONDS)  # Also after an earlier `kill`: a signal takes a moment.
            self._known = []
            if zombies.fall_to_us():
                zombies.reap(self._pid)
            if (listing := self._listing) and self._ended_at is not None:
                await _while(lambda: listing.is_pending, self._ended_at + _ERASE_SECONDS)

    async def _terminate(self, grace: float) -> None:
        deadline = time.monotonic() + tree.SEARCH_SECONDS
        self._known = tree.members(self._tree, self._known, _roots - {self._tree.pid}, deadline)
        if not self._known:
            return self._release()
        self._claim_known()
        tree.send(self._known, "terminate")
        await self._vanish(grace)

    def kill(self) -> None:
        """Kills every process at once."""
        if self._ended_at is not None or not self._origin.is_here:
            return
        try:
            self._known = tree.kill(self._tree, self._known, _roots - {self._tree.pid})
        except OSError:  # Searching takes descriptors, and the guardian has its own.
            if not guardian.kill(self._tree, self._known):
                return self._kill_blindly()  # Not released, so that the next call searches again.
        self._claim_known()
        self._release()

    def _kill_blindly(self) -> None:
        with contextlib.suppress(OSError):
            if sys.platform != "win32" and self._pid > 0 and hasattr(os, "waitid"):
                # Raises unless it is a child that nobody has reaped, whose id therefore is nobody else's.
                os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                (os.killpg if os.getpgid(self._pid) == self._pid else os.kill)(self._pid, signal.SIGKILL)

    def _claim_known(self) -> None:
        """For orphans from before `adopt`. A caller, unlike `spawn`, may give `env` to more children of its own."""
        if self._is_ours_alone and zombies.fall_to_us():
            zombies.claim(self._pid, self._known)

    def _release(self) -> None:
        self._ended_at = time.monotonic()
        _roots.discard(self._tree.pid)
        self._close_job()
        guardian.release(self._tree)
        if self._listing:
            try:
                self._listing.set(None)
            except HagicodeError as error:
                log.warning("%s", error)

    async def _vanish(self, seconds: float) -> None:
        await _while(lambda: tree.alive(self._known), time.monotonic() + seconds)  # They are not our children.


async def _while(condition: Callable[[], object], deadline: float) -> None:
    while condition() and time.monotonic() < deadline:  # noqa: ASYNC110
        await anyio.sleep(0.01)
