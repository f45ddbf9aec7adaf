"""Finds and kills everything that a process started.

The guardian runs this file as a script, so it imports nothing of hagicode.
"""

import contextlib
import errno
import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import psutil

SEARCH_SECONDS = 0.5
VANISH_SECONDS = 0.4
SHORTAGES = {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN, errno.ENOSPC, errno.EDQUOT, errno.EFBIG}

_GONE = (psutil.Error, OSError)
_SAME_START = 0.005  # Start times count in hundredths of a second.
_UNLOCK_SECONDS = 1  # Windows removes no file that a dying process still has open.
_MAX_ROUNDS = 200
_MAX_ENVIRONMENT = 6 * 1024 * 1024  # Linux starts no program with more.

_start_times: dict[tuple[int, int], float | None] = {}


class Tree(NamedTuple):
    """A process and its offspring, which inherit the environment variable `marker`."""

    marker: str
    pid: int = 0
    started: float = 0
    keep_detached: bool = False
    scratch: str | None = None


def _raise_if_blind(error: Exception) -> None:
    """A process that we lack the descriptors to look at must not pass for one that is gone."""
    if isinstance(error, OSError) and error.errno in SHORTAGES:
        raise error


def start_time(pid: int) -> float | None:
    """With the id, this identifies a process. On Linux it counts from boot, so that setting the clock is harmless."""
    try:
        created = psutil.Process(pid).create_time()
        return round(created - psutil.boot_time(), 2) if psutil.LINUX else created
    except _GONE as error:
        _raise_if_blind(error)
        return None


def is_running(pid: int, started: float) -> bool:
    now = start_time(pid)
    return now is not None and abs(now - started) < _SAME_START and bool(alive(_processes([pid])))


def alive(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    found = []
    for process in processes:
        try:
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
        except _GONE as error:
            _raise_if_blind(error)
    return found


def _processes(pids: Iterable[int]) -> list[psutil.Process]:
    found = []
    for pid in pids:
        try:
            found.append(psutil.Process(pid))
        except _GONE as error:
            _raise_if_blind(error)
    return found


def _all_start_times(skipped: Collection[int]) -> dict[int, float | None]:
    global _start_times  # noqa: PLW0603
    if not psutil.LINUX:
        return {pid: start_time(pid) for pid in psutil.pids() if pid not in skipped}
    # Reading every process for every close would cost more than a turn. A reused id gets a new inode.
    with os.scandir("/proc") as entries:
        keys = [(int(entry.name), entry.inode()) for entry in entries if entry.name.isdigit()]
    known = _start_times
    _start_times = times = {
        key: known[key] if key in known else start_time(key[0]) for key in keys if key[0] not in skipped
    }
    return {pid: started for (pid, _), started in times.items()}


def _ignores_hangup(pid: int) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/status", "rb") as status:
        return any(line.startswith(b"SigIgn:") and int(line.split()[1], 16) & 1 for line in status)
    return False


def _may_be_orphan(pid: int) -> bool:
    """Whoever adopts an orphan of ours is in another session."""
    try:
        return hasattr(os, "getsid") and os.getsid(pid) != os.getsid(psutil.Process(pid).ppid())
    except _GONE:
        return True


def _session_of(process: psutil.Process) -> int:
    if sys.platform == "win32":
        return 0
    return os.getsid(process.pid)


def _is_marked(process: psutil.Process, marker: str, deadline: float) -> bool:
    """Linux shows an empty environment while a process loads a new program, so that is waited out."""
    if not psutil.LINUX:
        try:
            return marker in process.environ()
        except SystemError:  # What psutil makes of some failed reads on Windows.
            return False
    while True:
        with open(f"/proc/{process.pid}/environ", "rb", buffering=0) as file:
            if environment := file.read(_MAX_ENVIRONMENT):  # In one call: an exec between two would cut it short.
                return f"\0{marker}=".encode() in b"\0" + environment
        with open(f"/proc/{process.pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
        state, code_start, environment_start, environment_end = fields[0], fields[23], fields[47], fields[48]
        if state == b"Z":
            raise psutil.ZombieProcess(process.pid)
        is_really_empty = code_start != b"0" and environment_start == environment_end
        if is_really_empty or not _may_be_orphan(process.pid) or time.monotonic() > deadline:
            return False
        time.sleep(0.001)


def members(
    tree: Tree, known: Iterable[psutil.Process] = (), others: Collection[int] = (), deadline: float = 0
) -> list[psutil.Process]:
    """The processes of `tree`: its root, live `known` ones, those in its session or with its marker, and theirs.

    `others` are ids that are certainly not among them. Until `deadline`, processes in mid-fork or mid-exec are
    followed. A member that ends during the search is still listed, since it may have forked first.
    """
    found = {process.pid: process for process in alive(known)}
    times = _all_start_times(others)
    is_root = abs((times.get(tree.pid) or -1) - tree.started) < _SAME_START
    # The system gives nobody the id of a session that still has members, so it outlasts the root.
    has_session = hasattr(os, "getsid") and tree.pid > 0 and (is_root or not psutil.pid_exists(tree.pid))
    children: dict[int, list[psutil.Process]] = {}

    def examine(process: psutil.Process) -> None:
        if is_root and process.pid == tree.pid:
            found[process.pid] = process
            return
        children.setdefault(process.ppid(), []).append(process)
        if tree.keep_detached or (psutil.WINDOWS and tree.pid):  # Its job holds them, so read nobody's memory.
            return
        if (has_session and _session_of(process) == tree.pid) or _is_marked(process, tree.marker, deadline):
            found[process.pid] = process

    seen = {os.getpid()}
    while True:
        # A daemon forks and exits. If one was gone before we could read it, its child is in no list that we have.
        missed_one = False
        for pid, started in times.items():
            if pid not in seen and (started is None or started > tree.started - _SAME_START):
                seen.add(pid)
                try:
                    examine(psutil.Process(pid))
                except _GONE as error:
                    _raise_if_blind(error)
                    missed_one = missed_one or _may_be_orphan(pid)
        if not missed_one or time.monotonic() > deadline:
            break
        times = _all_start_times(others)
    parents = list(found)
    while parents:
        parent = parents.pop()
        for child in children.pop(parent, ()):
            if not (tree.keep_detached and _ignores_hangup(child.pid) and not _ignores_hangup(tree.pid)):
                found[child.pid] = child
                parents.append(child.pid)
    return list(found.values())


def send(processes: Iterable[psutil.Process], action: str) -> None:
    """psutil checks the start time before each signal, so a reused id is never hit."""
    for process in processes:
        try:
            getattr(process, action)()
        except _GONE as error:
            _raise_if_blind(error)


def kill(tree: Tree, known: Iterable[psutil.Process] = (), others: Collection[int] = ()) -> list[psutil.Process]:
    """Freezes the tree until no new member turns up, so that none can fork away, and then kills it."""
    frozen: list[psutil.Process] = []
    seeds = list(known)
    try:
        for _ in range(2):  # A pause of the machine can use up the first search's time.
            deadline = time.monotonic() + SEARCH_SECONDS
            for _ in range(_MAX_ROUNDS):
                found = members(tree, seeds + frozen, others, deadline)
                if not (fresh := [process for process in found if process not in frozen]):
                    break
                frozen += fresh
                send(fresh, "suspend")
            if time.monotonic() < deadline:
                break
        return alive(frozen)
    finally:
        send(frozen, "kill")


def remove_folder(path: str) -> bool:
    """Gives whether it is gone."""
    with contextlib.suppress(OSError):
        os.rmdir(path)  # An empty one takes no descriptor.
        return True
    shutil.rmtree(path, ignore_errors=True)
    if not os.path.isdir(path) or os.path.islink(path):
        return True
    _make_writable(path)  # Something in it may be read-only.
    for folder, folders, files in os.walk(path):
        for name in folders + files if psutil.WINDOWS else folders:
            _make_writable(os.path.join(folder, name))
    shutil.rmtree(path, ignore_errors=True)
    return not os.path.isdir(path)


def _make_writable(path: str) -> None:
    if not os.path.islink(path):
        with contextlib.suppress(OSError):
            os.chmod(path, 0o700)


def _stand_in(request: dict[str, Any]) -> None:
    """Does what the host has no descriptors left for, and says when it is done."""
    try:
        if "remove" in request:
            remove_folder(request["remove"])
            return
        born = dict(request["known"])
        known = [
            process for process in _processes(born) if abs(process.create_time() - born[process.pid]) < _SAME_START
        ]
        killed, deadline = kill(Tree(*request["kill"]), known), time.monotonic() + VANISH_SECONDS
        while alive(killed) and time.monotonic() < deadline:
            time.sleep(0.005)
    finally:
        os.write(1, f"{request['id']}\n".encode())


def _guard() -> None:
    """Follows the host's trees and folders on stdin. The pipe closes however the host ends."""
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        signal.signal(number, signal.SIG_IGN)
    trees: dict[str, Tree] = {}
    folders: set[str] = set()
    for line in sys.stdin:
        with contextlib.suppress(ValueError):  # The host may die in mid-line.
            entry = json.loads(line)
            if isinstance(entry, str):
                trees.pop(entry, None)
                folders.discard(entry)
            elif isinstance(entry, dict) and "folder" in entry:
                folders.add(entry["folder"])
            elif isinstance(entry, dict):
                with contextlib.suppress(*_GONE):
                    _stand_in(entry)
            else:
                trees[entry[0]] = Tree(*entry)
    # With many trees the search takes a while; no agent may act meanwhile.
    roots = {tree.pid for tree in trees.values() if tree.pid and is_running(tree.pid, tree.started)}
    send(_processes(roots), "suspend")
    for tree in trees.values():
        kill(tree, others=roots - {tree.pid})
        if tree.scratch:
            folders.add(tree.scratch)
    deadline = time.monotonic() + _UNLOCK_SECONDS
    while (folders := {folder for folder in folders if not remove_folder(folder)}) and time.monotonic() < deadline:
        time.sleep(0.05)


if __name__ == "__main__":
    _guard()
