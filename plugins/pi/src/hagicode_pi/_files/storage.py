"""JSON files that a running Pi may be using too."""

import contextlib
import json
import os
import re
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hagicode import UsageError

_STALE_SECONDS = 30  # The longest for which Pi honours a lock that nobody refreshes.
_LOCK_WAIT_SECONDS = 10
_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//.*")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")


class PiFileError(UsageError):
    """One of Pi's files cannot be read or written. It was left as it was."""


@contextlib.contextmanager
def file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PiFileError(f"{path} cannot be used: {error.strerror}. Check the path and its permissions.") from None


def agent_folder(given: str | os.PathLike[str] | None) -> Path:
    return Path(given or os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser().absolute()


def replace_file(path: Path, pieces: Iterable[str], mode: int | None = None) -> None:
    """Readers see the old text or the new. A link stays a link, and without `mode` the permissions stay too."""
    target = Path(os.path.realpath(path))
    if mode is None:
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
    handle, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with open(handle, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(handle)
        os.chmod(draft, mode)
        os.replace(draft, target)
    except BaseException:
        os.unlink(draft)
        raise


class JsonFile:
    """`private` is for keys. `with_comments` is for a file in which Pi allows comments and trailing commas."""

    def __init__(self, path: Path, *, private: bool = False, with_comments: bool = False) -> None:
        self._path, self._private, self._with_comments = path, private, with_comments

    def read(self) -> dict[str, Any]:
        with file_errors(self._path):
            if not self._path.exists():
                return {}
            # Pi writes in place, so a reader needs the lock too. A read-only folder has no writers.
            with self._lock() if os.access(self._path.parent, os.W_OK) else contextlib.nullcontext():
                return self._parse(self._text())

    @contextlib.contextmanager
    def editing(self) -> Iterator[dict[str, Any]]:
        """Gives the file's content under the lock, and stores it unless the block raises."""
        with file_errors(self._path):
            self._path.parent.mkdir(mode=0o700 if self._private else 0o777, parents=True, exist_ok=True)
            with self._lock():
                text = self._text() if self._path.exists() else ""
                content = self._parse(text)
                if _COMMENT.sub(r"\1", text) != text:
                    raise PiFileError(f"{self._path} has comments, which writing would lose. Edit it by hand.")
                yield content
                stored = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
                replace_file(self._path, [stored], 0o600 if self._private else None)

    def _text(self) -> str:
        try:
            return self._path.read_text(encoding="utf-8-sig")
        except UnicodeError:
            raise PiFileError(f"{self._path} is not UTF-8, which Pi needs. Save it as that.") from None

    def _parse(self, text: str) -> dict[str, Any]:
        if self._with_comments:
            text = _LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))
        try:
            content = json.loads(text) if text.strip() else {}
        except (ValueError, RecursionError) as error:  # Not chained: the exception holds the text, keys and all.
            raise PiFileError(f"{self._path} is not valid JSON ({error}). Repair or remove it.") from None
        if not isinstance(content, dict):
            raise PiFileError(f"{self._path} must hold a JSON object. Repair or remove it.")
        return content

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        """Pi's lock is a folder beside the file; for auth.json, beside the file that a link leads to."""
        lock = Path(f"{os.path.realpath(self._path) if self._private else self._path}.lock")
        deadline = time.monotonic() + _LOCK_WAIT_SECONDS
        while not _take(lock):
            if time.monotonic() > deadline:
                raise PiFileError(f"Another program holds {lock}. Try again when Pi has finished writing.")
            time.sleep(0.02)
        try:
            yield
        finally:
            with contextlib.suppress(FileNotFoundError):
                lock.rmdir()


def _take(lock: Path) -> bool:
    try:
        lock.mkdir()
    except FileExistsError:
        with contextlib.suppress(FileNotFoundError):
            if time.time() - lock.stat().st_mtime > _STALE_SECONDS:
                lock.rmdir()
        return False
    return True
