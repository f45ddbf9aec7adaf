"""Keeps a process and its offspring from outliving their use."""

import logging
import os
import sys
import time
from collections.abc import Callable

import anyio
import psutil

from hagicode._errors import InvalidOption
from hagicode._process import ownership, tree
from hagicode._process.guardian import guardian

log = logging.getLogger("hagicode")

TERMINATE_SECONDS = 0.6
_VANISH_SECONDS = 0.4

_roots: set[int] = set()


class Containment:
    """Contains one process tree.

    Start the process with `env` added to its environment, pass its id to `adopt`, and call `end` when done with it.
    If the host dies first, the tree is killed and the folder `scratch` is removed.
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
        self._file = ownership_file
        self._known: list[psutil.Process] = []
        self._close_job: Callable[[], None] = lambda: None
        self._ended = False
        self._publish()  # Before the process exists: the marker alone finds it.

    def _publish(self) -> None:
        if self._file:
            ownership.record(self._file, self._tree)
        if sys.platform != "win32":
            guardian.watch(self._tree)

    def adopt(self, pid: int) -> None:
        self._ended = False  # A kill that came while the process was starting has missed it.
        if (started := tree.start_time(pid)) is None:
            return
        self._tree = self._tree._replace(pid=pid, started=started)
        _roots.add(pid)
        if sys.platform == "win32":
            from hagicode._process.job import Job  # noqa: PLC0415

            self._close_job = Job(pid, keep_detached=self._tree.keep_detached).close
        self._publish()

    def note_members(self) -> None:
        """Call before asking the root to exit: afterwards, a child that cleared its environment cannot be traced."""
        self._known = tree.members(self._tree, self._known, _roots - {self._tree.pid})

    async def end(self, grace: float = TERMINATE_SECONDS) -> None:
        """Asks every process to terminate, and kills those left after `grace` seconds. Shielded."""
        with anyio.CancelScope(shield=True):
            try:
                if grace and not self._ended:
                    deadline = time.monotonic() + tree.SEARCH_SECONDS
                    self._known = tree.members(self._tree, self._known, _roots - {self._tree.pid}, deadline)
                    if not self._known:
                        return self._release()
                    tree.send(self._known, "terminate")
                    await self._vanish(grace)
            finally:
                self.kill()
            await self._vanish(_VANISH_SECONDS)  # Also after an earlier `kill`: a signal takes a moment to act.
            self._known = []

    def kill(self) -> None:
        """Kills every process at once."""
        if not self._ended:
            self._known = tree.kill(self._tree, self._known, _roots - {self._tree.pid})
            self._release()

    def _release(self) -> None:
        self._ended = True
        _roots.discard(self._tree.pid)
        self._close_job()
        guardian.release(self._tree)
        if self._file:
            try:
                ownership.erase(self._file, self._tree)
            except InvalidOption as error:
                log.warning("%s", error)

    async def _vanish(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while tree.alive(self._known) and time.monotonic() < deadline:  # noqa: ASYNC110  (they are not our children)
            await anyio.sleep(0.01)
