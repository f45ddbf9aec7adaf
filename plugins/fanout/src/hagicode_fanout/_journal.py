"""What a named batch has done so far: one small file for each task, inside the repository's Git folder."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import cattrs
import filelock

from hagicode import HagicodeError, InvalidOption, UsageError
from hagicode_fanout._reports import Report
from hagicode_fanout._repository import slug
from hagicode_fanout._tasks import Task, fingerprint, turn_fingerprint

_FORMAT_VERSION = 1
_MADE_UP_ID = re.compile(r".+-[0-9a-f]{8}(-\d+)?")


@attrs.frozen
class Entry:
    """A task was started at `commit` under `key`. It has a `report` once its turn has ended.

    With `awaits_check`, the turn completed and its work is on the report's branch, but has no verdict that holds.
    """

    key: str
    commit: str
    report: Report | None = None
    awaits_check: bool = False

    @property
    def is_done(self) -> bool:
        return self.report is not None and self.report.status == "completed" and not self.awaits_check


def _file_name(text: str) -> str:
    return f"{slug(text)}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"


@attrs.frozen
class _Stored:
    fingerprint: str
    turn: str
    entry: Entry

    def to_check_again(self) -> Entry | None:
        return attrs.evolve(self.entry, awaits_check=True) if self.entry.is_done or self.entry.awaits_check else None


def _load(path: Path) -> _Stored:
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] == _FORMAT_VERSION:
            # Version 0.1 wrote no `turn`. For a task without a check, the two are the same.
            turn = stored.get("turn", stored["fingerprint"])
            return _Stored(stored["fingerprint"], turn, cattrs.structure(stored, Entry))
    except (ValueError, TypeError, KeyError, cattrs.BaseValidationError):
        raise InvalidOption(f"{path} is damaged. Delete it, and its task runs again.") from None
    raise InvalidOption(f"{path} has format version {stored['version']!r}. Upgrade hagicode-fanout to read it.")


@attrs.frozen
class Journal:
    """Without a folder it remembers nothing."""

    folder: Path | None = None

    def read(self, tasks: Sequence[Task]) -> list[Entry | None]:
        """`None` for a task that is new, or whose turn has changed."""
        if self.folder is None:
            return [None] * len(tasks)
        paths = [self.folder / f"{_file_name(task.id or '')}.json" for task in tasks]
        unclaimed = _unclaimed(set(self.folder.glob("*.json")) - set(paths))
        entries: list[Entry | None] = []
        for task, path in zip(tasks, paths, strict=True):
            turn = turn_fingerprint(task)
            if not path.exists():  # A made-up id changes with the check.
                earlier = unclaimed.get(turn) if _MADE_UP_ID.fullmatch(task.id or "") else None
                entries.append(earlier.pop(0) if earlier else None)
            elif (stored := _load(path)).fingerprint == fingerprint(task):
                if stored.turn != turn:
                    self.write(task, stored.entry)
                entries.append(stored.entry)
            else:
                entries.append(stored.to_check_again() if stored.turn == turn else None)
        return entries

    def write(self, task: Task, entry: Entry) -> None:
        if self.folder is None:
            return
        path = self.folder / f"{_file_name(task.id or '')}.json"
        facts: dict[str, Any] = {"fingerprint": fingerprint(task), "turn": turn_fingerprint(task)}
        draft = self.folder / "draft.new"
        try:
            draft.write_text(json.dumps({"version": _FORMAT_VERSION, **facts, **attrs.asdict(entry)}), encoding="utf-8")
            draft.replace(path)
        except OSError as error:
            with contextlib.suppress(OSError):
                draft.unlink()
            raise HagicodeError(f"The progress cannot be stored in {self.folder}: {error.strerror}.") from None


def _unclaimed(paths: set[Path]) -> dict[str, list[Entry]]:
    """The completed turns of made-up ids that the batch no longer has, by fingerprint, and each branch once."""
    found: dict[str, dict[str | None, Entry]] = {}
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns):
        with contextlib.suppress(InvalidOption):
            entry = (stored := _load(path)).to_check_again()
            if entry and entry.report and _MADE_UP_ID.fullmatch(entry.report.id):
                found.setdefault(stored.turn, {}).setdefault(entry.report.branch, entry)
    return {turn: list(entries.values()) for turn, entries in found.items()}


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
        raise HagicodeError(f"{folder} cannot be written: {error.strerror}.") from None
    with held:
        yield Journal(folder)
