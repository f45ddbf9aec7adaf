"""A folder that lasts as long as one CLI process."""

import atexit
import os
import tempfile
from pathlib import Path

from hagicode._forks import Origin
from hagicode._process.guardian import guardian
from hagicode._process.tree import remove_folder

_folders: dict[Path, Origin] = {}


def temporary_root() -> str:
    try:
        return tempfile.gettempdir()
    except FileNotFoundError:  # `tempfile` says that whatever kept it from writing, so find out what did.
        with tempfile.TemporaryFile(buffering=0, dir=os.environ.get("TMPDIR") or "/tmp") as probe:
            probe.write(b"-")
        raise


def make_scratch() -> Path:
    """Unlike a `TemporaryDirectory`, it is not removed by a fork, and can be removed without descriptors."""
    folder = Path(tempfile.mkdtemp(prefix="hagicode-", dir=temporary_root()))
    _folders[folder] = Origin()
    guardian.watch_folder(str(folder))
    return folder


def remove_scratch(folder: Path) -> None:
    if (
        (origin := _folders.get(folder))
        and origin.is_here
        and (remove_folder(str(folder)) or guardian.remove(str(folder)))
    ):
        _folders.pop(folder, None)  # Otherwise it is tried again at exit.
        guardian.release_folder(str(folder))


@atexit.register
def _remove_all() -> None:
    guardian.stop()  # First, so that no agent still writes there.
    for folder in list(_folders):
        remove_scratch(folder)
