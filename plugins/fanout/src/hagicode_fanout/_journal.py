"""What a named batch has done so far: one small file for each task, inside the repository's Git folder."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

import attrs
import cattrs
import filelock

from hagicode import InvalidOption, UsageError
from hagicode_fanout._reports import Report
from hagicode_fanout._repository import slug
from hagicode_fanout._tasks import Task, fingerprint

_FORMAT_VERSION = 1


@attrs.frozen
class Entry:
    """A task was started at `commit` under `key`. It has a `report` once it has ended."""

    key: str
    commit: str
    report: Report | None = None


def _file_name(text: str) -> str:
    return f"{slug(text)}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"


@attrs.frozen
class Journal:
    """Without a folder it remembers nothing."""

    folder: Path | None = None

    def _path(self, task: Task) -> Path | None:
        return self.folder and self.folder / f"{_file_name(task.id or '')}.json"

    def read(self, task: Task) -> Entry | None:
        """`None` for a task that is new or has changed."""
        if (path := self._path(task)) is None or not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] == _FORMAT_VERSION:
                return cattrs.structure(stored, Entry) if stored["fingerprint"] == fingerprint(task) else None
        except (ValueError, TypeError, KeyError, cattrs.BaseValidationError):
            raise InvalidOption(f"{path} is damaged. Delete it, and the task {task.id} runs again.") from None
        raise InvalidOption(f"{path} has format version {stored['version']!r}. Upgrade hagicode-fanout to read it.")

    def write(self, task: Task, entry: Entry) -> None:
        if (path := self._path(task)) is not None:
            stored = {"version": _FORMAT_VERSION, "fingerprint": fingerprint(task), **attrs.asdict(entry)}
            (draft := path.with_suffix(".new")).write_text(json.dumps(stored), encoding="utf-8")
            draft.replace(path)


@contextlib.contextmanager
def open_journal(git_dir: Path, name: str | None) -> Iterator[Journal]:
    if name is None:
        yield Journal()
        return
    folder = git_dir / "hagicode/batches" / _file_name(name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(folder / "lock", blocking=False).acquire()
    except filelock.Timeout:
        raise UsageError(f"The batch {name!r} is running already. Wait for it, or use another name.") from None
    except OSError as error:
        raise UsageError(f"{folder} cannot be written: {error.strerror}.") from None
    with held:
        yield Journal(folder)
