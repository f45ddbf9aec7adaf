"""A folder that lasts as long as one CLI process."""

import atexit
import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hagicode._forks import Origin
from hagicode._process.guardian import guardian
from hagicode._process.tree import remove_folder

_folders: dict[str, Origin] = {}


def temporary_root() -> str:
    try:
        return tempfile.gettempdir()
    except FileNotFoundError:  # `tempfile` says that whatever kept it from writing, so find out what did.
        with tempfile.TemporaryFile(buffering=0, dir=os.environ.get("TMPDIR") or "/tmp") as probe:
            probe.write(b"-")
        raise


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Unlike a `TemporaryDirectory`, it is not removed by a fork, and is removed without descriptors."""
    folder = tempfile.mkdtemp(prefix="hagicode-", dir=temporary_root())
    _folders[folder] = Origin()
    try:
        yield Path(folder)
    finally:
        _remove(folder)


def _remove(folder: str) -> None:
    if (origin := _folders.pop(folder, None)) and origin.is_here:
        remove_folder(folder)
        if os.path.isdir(folder):
            guardian.remove(folder)


@atexit.register
def _remove_all() -> None:
    guardian.stop()  # First, so that no agent still writes there.
    for folder in list(_folders):
        _remove(folder)
