"""This user's private folder: one folder for each watched agent, with its hook socket and its latest state."""

import contextlib
import json
import os
import stat
import sys
import tempfile
from pathlib import Path
from typing import Any

import attrs
import psutil

from hagicode import Unsupported, UsageError
from hagicode_observe._states import FORMAT_VERSION, Change


def require_terminals() -> None:
    if sys.platform == "win32":
        raise Unsupported(
            "Watching an agent needs a POSIX pseudo-terminal, which Windows does not have. "
            "Use WSL, or `hagicode hooks install --command`, which works here."
        )


def _private_folder() -> Path:
    require_terminals()
    # Not TMPDIR: it differs between this user's programs, and may be too long for a socket's address.
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    is_usable = os.path.isabs(runtime) and os.access(runtime, os.W_OK)
    folder = Path(runtime if is_usable else "/tmp", f"hagicode-{os.getuid()}")
    try:
        with contextlib.suppress(FileExistsError):
            folder.mkdir(mode=0o700)
        found = folder.lstat()
    except OSError as error:
        raise UsageError(f"{folder} cannot be created: {error.strerror}. Set XDG_RUNTIME_DIR.") from None
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise UsageError(f"{folder} is not a folder that only you can reach. Remove it, or set XDG_RUNTIME_DIR.")
    return folder


def make_scratch() -> Path:
    return Path(tempfile.mkdtemp(prefix="", dir=_private_folder()))


def publish(scratch: Path, change: Change, *, pid: int, cwd: Path) -> None:
    draft = scratch / "state.new"
    with contextlib.suppress(OSError):  # A full disk must not stop the agent.
        draft.write_text(json.dumps({"version": FORMAT_VERSION, **attrs.asdict(change), "pid": pid, "cwd": str(cwd)}))
        draft.replace(scratch / "state.json")


def watched() -> list[dict[str, Any]]:
    """The latest change of each agent that any program of this user watches, with its `pid` and `cwd`."""
    found = []
    for path in _private_folder().glob("*/state.json"):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # It may end at any moment.
            entry = json.loads(path.read_bytes())
            if entry["version"] == FORMAT_VERSION and psutil.pid_exists(entry["pid"]):
                found.append(entry)
    return found
