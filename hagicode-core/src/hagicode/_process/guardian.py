"""The host's end of the guardian: one small process that kills our trees if the host dies."""

import atexit
import contextlib
import json
import logging
import os
import select
import subprocess
import sys
import threading
import time
from typing import Any

import psutil

from hagicode._forks import Origin, after_fork
from hagicode._process import tree as tree_module
from hagicode._process.tree import Tree

log = logging.getLogger("hagicode")

_ANSWER_SECONDS = 1
_INHERITED = ("PYTHONHOME", "LD_", "DYLD_", "SYSTEMROOT")
_GROUP_WITHOUT_WINDOW = 0x200 | 0x08000000


class _Guardian:
    def __init__(self) -> None:
        self._origin = Origin()
        self._lock = threading.Lock()
        self._trees: dict[str, Tree] = {}
        self._folders: set[str] = set()
        self._process: subprocess.Popen[bytes] | None = None

    def watch(self, tree: Tree) -> None:
        self.forget_in_fork()
        with self._lock:
            self._trees[tree.marker] = tree
            self._tell(tree)

    def release(self, tree: Tree) -> None:
        with self._lock:
            if self._trees.pop(tree.marker, None):
                self._tell(tree.marker)

    def watch_folder(self, folder: str) -> None:
        """For before its tree is watched, and after."""
        self.forget_in_fork()
        with self._lock:
            self._folders.add(folder)
            self._tell({"folder": folder})

    def release_folder(self, folder: str) -> None:
        with self._lock:
            self._folders.discard(folder)
            if self._process is not None:
                with contextlib.suppress(OSError):
                    self._write(folder)

    def kill(self, tree: Tree, known: list[psutil.Process]) -> bool:
        """For a host that has no descriptors left to search with. Gives whether it was done."""
        return self._ask({"kill": tree, "known": [(process.pid, process.create_time()) for process in known]})

    def remove(self, folder: str) -> bool:
        return self._ask({"remove": folder})

    def _ask(self, request: dict[str, Any]) -> bool:
        if sys.platform == "win32":
            return False
        id, deadline = os.urandom(8).hex(), time.monotonic() + _ANSWER_SECONDS
        with self._lock, contextlib.suppress(OSError):
            if self._process is None or self._process.stdout is None or not self._origin.is_here:
                return False
            self._write({**request, "id": id})
            answers = select.poll()
            answers.register(self._process.stdout, select.POLLIN)
            while answers.poll(max(deadline - time.monotonic(), 0) * 1000):
                if not (answer := self._process.stdout.read(4096)) or id.encode() in answer:
                    return bool(answer)
        return False

    def _tell(self, entry: Tree | str | dict[str, Any]) -> None:
        if self._process is not None and self._process.poll() is None:
            with contextlib.suppress(OSError):
                return self._write(entry)
        try:
            self._start()
        except (OSError, RuntimeError) as error:  # The latter while Python shuts down.
            log.warning("The guardian did not start (%s): agents will outlive this process if it is killed", error)

    def _write(self, entry: Tree | str | dict[str, Any]) -> None:
        assert self._process is not None and self._process.stdin is not None
        self._process.stdin.write(json.dumps(entry).encode() + b"\n")

    def _start(self) -> None:
        self.stop()
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-P", tree_module.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={
                **{name: value for name, value in os.environ.items() if name.startswith(_INHERITED)},
                "PYTHONPATH": os.path.dirname(os.path.dirname(psutil.__file__)),
            },
            cwd="/",
            bufsize=0,
            start_new_session=True,
            creationflags=_GROUP_WITHOUT_WINDOW if sys.platform == "win32" else 0,
        )
        for tree in self._trees.values():
            self._write(tree)
        for folder in self._folders:
            self._write({"folder": folder})

    def stop(self) -> None:
        self.forget_in_fork()
        if (process := self._hang_up()) is not None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)

    def _hang_up(self) -> subprocess.Popen[bytes] | None:
        process, self._process = self._process, None
        if process is not None and process.stdin and process.stdout:
            process.stdin.close()
            process.stdout.close()
        return process

    def forget_in_fork(self) -> None:
        """A fork that kept the pipe open would hide the host's death."""
        if not self._origin.is_here:
            if (process := self._hang_up()) is not None:
                process.returncode = 0
            self._origin, self._lock, self._trees, self._folders = Origin(), threading.Lock(), {}, set()


guardian = _Guardian()
atexit.register(guardian.stop)
after_fork(guardian.forget_in_fork)
