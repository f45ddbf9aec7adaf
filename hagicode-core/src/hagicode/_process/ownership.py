"""The ownership file: which host started which tree, for the case that host and guardian die together."""

import contextlib
import json
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hagicode._errors import InvalidOption
from hagicode._process.tree import Tree, is_running, kill, start_time

FORMAT_VERSION = 1
MARKER_PREFIX = "HAGICODE_TREE_"

_FIELDS = {"marker": str, "pid": int, "started": int | float, "host_pid": int, "host_started": int | float}


def _machine() -> str:
    """Process ids mean something only on one machine, and in one PID namespace of it."""
    with contextlib.suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


def _boot() -> str:
    with contextlib.suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    with open(f"{path}.lock", "ab") as lock:
        if sys.platform == "win32":
            import msvcrt  # noqa: PLC0415

            msvcrt.locking(lock.fileno(), msvcrt.LK_LOCK, 1)
        else:
            import fcntl  # noqa: PLC0415

            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _is_entry(entry: Any) -> bool:
    typed = isinstance(entry, dict) and all(isinstance(entry.get(name), kind) for name, kind in _FIELDS.items())
    # Any other marker, such as PATH, would match processes that we never started.
    return typed and entry["marker"].startswith(MARKER_PREFIX)


def _read(path: Path) -> list[dict[str, Any]]:
    data = path.read_bytes() if path.exists() else b""
    if not data.strip():
        return []
    try:
        document = json.loads(data)
        version, entries = document["version"], document.get("processes")
    except (ValueError, KeyError, TypeError):
        version = entries = None
    if version not in (None, FORMAT_VERSION):
        raise InvalidOption(f"{path} has format version {version!r}. Upgrade hagicode-core to read it.")
    if not isinstance(entries, list) or not all(map(_is_entry, entries)):
        raise InvalidOption(f"{path} is not an ownership file, so it was left alone. Move it, or name another.")
    return entries


@contextlib.contextmanager
def _editing(file: str | os.PathLike[str]) -> Iterator[list[dict[str, Any]]]:
    path = Path(file).expanduser().resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path):
            entries = _read(path)
            yield entries
            draft = Path(f"{path}.new")
            draft.write_text(json.dumps({"version": FORMAT_VERSION, "processes": entries}, indent=1) + "\n")
            draft.replace(path)
    except OSError as error:
        raise InvalidOption(f"The ownership file {path} cannot be used: {error.strerror}.") from None


def record(file: str | os.PathLike[str], tree: Tree) -> None:
    with _editing(file) as entries:
        entries[:] = [entry for entry in entries if entry["marker"] != tree.marker]
        entries.append(
            {
                "marker": tree.marker,
                "pid": tree.pid,
                "started": tree.started,
                "keep_detached": tree.keep_detached,
                "host_pid": os.getpid(),
                "host_started": start_time(os.getpid()),
                "machine": _machine(),
                "boot": _boot(),
            }
        )


def erase(file: str | os.PathLike[str], tree: Tree) -> None:
    with _editing(file) as entries:
        entries[:] = [entry for entry in entries if entry["marker"] != tree.marker]


def reap_orphans(ownership_file: str | os.PathLike[str]) -> list[int]:
    """Kills what dead hosts left in `ownership_file`, and gives the ids. Live hosts keep their processes."""
    killed: list[int] = []
    with _editing(ownership_file) as entries:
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
