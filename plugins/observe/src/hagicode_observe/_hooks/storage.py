"""Reads and replaces a user's file, and keeps what is needed to undo that.

Backups stay out of the project: settings may hold keys, and a copy beside them would not be ignored by git.
"""

import contextlib
import hashlib
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from hagicode_observe._hooks.places import home

_FORMAT_VERSION = 1
_MAX_BYTES = 4 * 1024 * 1024


def read(path: Path) -> str | None:
    if not path.exists():
        return None
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"it is not a file of at most {_MAX_BYTES >> 20} MiB")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}: it is not UTF-8") from None


def replace(path: Path, text: str | None) -> None:
    """Atomically. A symlink stays one, and the file keeps its mode and owner. `None` deletes it."""
    target = path.resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise ValueError("it is read-only")
    if text is None:
        return target.unlink()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        draft.touch(mode=0o600 if target.exists() else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            owner = target.stat().st_uid, target.stat().st_gid
            if sys.platform != "win32" and (draft.stat().st_uid, draft.stat().st_gid) != owner:
                with contextlib.suppress(PermissionError):
                    os.chown(draft, *owner)
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


class Receipt(NamedTuple):
    """What was there before an install. The text alone cannot tell an empty table of the user's from one of ours."""

    original: str | None
    new_folders: int


class Archive:
    """The backups and receipts of one file."""

    def __init__(self, path: Path, env: Mapping[str, str]) -> None:
        state = Path(env.get("XDG_STATE_HOME") or home(env) / ".local/state")
        self._folder, self._name = state / "hagicode/hooks" / _digest(str(path.resolve())), path.name

    def back_up(self, text: str) -> Path:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        prefix = f"{self._name}.{time.strftime('%Y%m%d-%H%M%S')}."
        descriptor, name = tempfile.mkstemp(prefix=prefix, suffix=".bak", dir=self._folder)
        with open(descriptor, "wb") as file:
            file.write(text.encode())
        return Path(name)

    def _receipt_file(self, command: str | None, installed: str) -> Path:
        return self._folder / f"{_digest(json.dumps([command, installed]))}.receipt"

    def keep(self, command: str | None, installed: str, receipt: Receipt) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._receipt_file(command, installed).write_text(json.dumps({"version": _FORMAT_VERSION, **receipt._asdict()}))

    def receipt(self, command: str | None, installed: str) -> Receipt | None:
        """None if the file has changed since the install, or that happened elsewhere."""
        with contextlib.suppress(OSError, ValueError):
            match json.loads(self._receipt_file(command, installed).read_bytes()):
                case {"version": 1, "original": str() | None as original, "new_folders": int(new_folders)}:
                    return Receipt(original, new_folders)
        return None

    def discard(self, command: str | None, installed: str) -> None:
        self._receipt_file(command, installed).unlink(missing_ok=True)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
