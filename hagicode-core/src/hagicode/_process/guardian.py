"""The host's end of the guardian: one small process that kills our trees if the host dies. POSIX only."""

import atexit
import contextlib
import json
import logging
import os
import subprocess
import sys
import threading

import psutil

from hagicode._process import tree as tree_module
from hagicode._process.tree import Tree

log = logging.getLogger("hagicode")


class _Guardian:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._trees: dict[str, Tree] = {}
        self._process: subprocess.Popen[bytes] | None = None

    def watch(self, tree: Tree) -> None:
        with self._lock:
            self._trees[tree.marker] = tree
            self._tell(tree)

    def release(self, tree: Tree) -> None:
        with self._lock:
            if self._trees.pop(tree.marker, None):
                self._tell(tree.marker)

    def _tell(self, entry: Tree | str) -> None:
        if self._process is not None and self._process.poll() is None:
            with contextlib.suppress(OSError):
                return self._write(entry)
        try:
            self._start()
        except OSError as error:
            log.warning("The guardian did not start (%s): agents will outlive this process if it is killed", error)

    def _write(self, entry: Tree | str) -> None:
        assert self._process is not None and self._process.stdin is not None
        self._process.stdin.write(json.dumps(entry).encode() + b"\n")

    def _start(self) -> None:
        self.stop()
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-P", tree_module.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={
                **{
                    name: value for name, value in os.environ.items() if name.startswith(("PYTHONHOME", "LD_", "DYLD_"))
                },
                "PYTHONPATH": os.path.dirname(os.path.dirname(psutil.__file__)),
            },
            cwd="/",
            bufsize=0,
            start_new_session=True,
        )
        for tree in self._trees.values():
            self._write(tree)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None and process.stdin is not None:
            process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)

    def forget_in_fork(self) -> None:
        """A fork that kept the pipe open would hide the host's death."""
        if self._process is not None and self._process.stdin is not None:
            self._process.stdin.close()
            self._process.returncode = 0
        self._lock, self._trees, self._process = threading.Lock(), {}, None


guardian = _Guardian()
atexit.register(guardian.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=guardian.forget_in_fork)
