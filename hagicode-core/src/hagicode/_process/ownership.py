"""The ownership file: which host started which tree, for the case that host and guardian die together."""

import contextlib
import json
import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anyio

from hagicode._errors import HagicodeError, InvalidOption
from hagicode._options import real_path
from hagicode._process.shortage import shortage_in
from hagicode._process.tree import Tree, is_running, kill, start_time

log = logging.getLogger("hagicode")

FORMAT_VERSION = 1
MARKER_PREFIX = "HAGICODE_TREE_"

_RETRY_SECONDS = 0.02


class _Busy(Exception):
    """Another writer holds the lock."""


def _machine() -> str:
    """Process ids mean something only on one machine, and in one PID namespace of it."""
    with contextlib.suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


def _boot() -> str:
    with contextlib.suppress(FileNotFoundError, PermissionError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


@contextlib.contextmanager
def _locked(path: Path, wait: bool) -> Iterator[None]:
    with open(f"{path}.lock", "ab") as lock:
        if sys.platform == "win32":
            import msvcrt  # noqa: PLC0415

            try:
                msvcrt.locking(lock.fileno(), msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
            except PermissionError:
                raise _Busy from None
            yield
        else:
            import fcntl  # noqa: PLC0415

            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise _Busy from None
            try:
                yield
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)  # Closing is not enough if another thread forked meanwhile.


def _is_entry(entry: Any) -> bool:
    if not isinstance(entry, dict) or not {"marker", "pid", "host_pid", "started", "host_started"} <= entry.keys():
        return False
    marker, pids, times = entry["marker"], (entry["pid"], entry["host_pid"]), (entry["started"], entry["host_started"])
    return (
        isinstance(marker, str)
        and marker.isascii()
        and marker.startswith(MARKER_PREFIX)  # Any other, such as PATH, would match processes that we never started.
        and all(type(pid) is int and 0 <= pid < 2**32 for pid in pids)
        and all(type(at) in (int, float) and abs(at) < 2**63 for at in times)
    )


def _read(path: Path) -> list[dict[str, Any]]:
    data = path.read_bytes() if path.exists() else b""
    if not data.strip():
        return []
    try:
        document = json.loads(data)
        version, entries = document["version"], document.get("processes")
    except (ValueError, KeyError, TypeError, RecursionError):
        version = entries = None
    if version not in (None, FORMAT_VERSION):
        raise InvalidOption(f"{path} has format version {version!r}. Upgrade hagicode-core to read it.")
    if not isinstance(entries, list) or not all(map(_is_entry, entries)):
        raise InvalidOption(f"{path} is not an ownership file, so it was left alone. Move it, or name another.")
    return entries


def _unusable(path: str | os.PathLike[str], error: Exception) -> HagicodeError:
    what = f"The ownership file {os.fspath(path)} cannot be used"
    return shortage_in(error, what) or InvalidOption(f"{what}: {getattr(error, 'strerror', error)}.")


@contextlib.contextmanager
def _editing(path: Path, *, wait: bool) -> Iterator[list[dict[str, Any]]]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path, wait):
            entries = _read(path)
            yield entries
            draft = Path(f"{path}.new")
            draft.write_text(json.dumps({"version": FORMAT_VERSION, "processes": entries}, indent=1) + "\n")
            draft.replace(path)
    except OSError as error:
        raise _unusable(path, error) from None


def _entry(tree: Tree) -> dict[str, Any]:
    return {
        "marker": tree.marker,
        "pid": tree.pid,
        "started": tree.started,
        "keep_detached": tree.keep_detached,
        "host_pid": os.getpid(),
        "host_started": start_time(os.getpid()),
        "machine": _machine(),
        "boot": _boot(),
    }


def _in_event_loop() -> bool:
    try:
        anyio.current_time()
    except RuntimeError:
        return False
    return True


class Listing:
    """One tree's entry. An event loop never waits for the lock: while that is held, a thread keeps trying."""

    def __init__(self, file: str | os.PathLike[str], marker: str) -> None:
        self.path, self._marker = real_path(file), marker
        self.is_pending = False
        self.problem: HagicodeError | None = None
        self._wanted: Tree | None = None
        self._written: Tree | None = None
        self._lock = threading.Lock()

    def set(self, tree: Tree | None) -> None:
        """`None` erases the entry."""
        with self._lock:
            self._wanted = tree
            if self.is_pending:
                return
            try:
                self._write(wait=not _in_event_loop())
            except _Busy:
                try:
                    threading.Thread(target=self._keep_trying, name="hagicode-ownership", daemon=True).start()
                except RuntimeError as error:
                    raise _unusable(self.path, error) from None
                self.is_pending = True

    def _write(self, *, wait: bool) -> None:
        if self._wanted != self._written:
            with _editing(self.path, wait=wait) as entries:
                entries[:] = [entry for entry in entries if entry["marker"] != self._marker]
                if self._wanted:
                    entries.append(_entry(self._wanted))
            self._written = self._wanted

    def _keep_trying(self) -> None:
        while True:
            time.sleep(_RETRY_SECONDS)
            with self._lock:
                try:
                    self._write(wait=False)
                except _Busy:
                    continue
                except HagicodeError as error:
                    self.problem = error
                    log.warning("%s", error)
                self.is_pending = False
                return


def reap_orphans(ownership_file: str | os.PathLike[str]) -> list[int]:
    """Kills what dead hosts left in `ownership_file`, and gives the ids. Live hosts keep their processes."""
    killed: list[int] = []
    with _editing(real_path(ownership_file), wait=True) as entries:
        for entry in [entry for entry in entries if entry.get("machine") == _machine()]:
            if entry.get("boot") == _boot():
                if is_running(entry["host_pid"], entry["host_started"]):
                    continue
                # After this long, a dead root's id may have led a stranger's session.
                root = entry["pid"] if is_running(entry["pid"], entry["started"]) else 0
                tree = Tree(entry["marker"], root, entry["started"], bool(entry.get("keep_detached")))
                killed += [process.pid for process in kill(tree)]
            entries.remove(entry)
    return killed
