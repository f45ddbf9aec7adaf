"""Takes a turn's changes back."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any

import msgspec

from hagicode import FileChange, HagicodeError, InvalidOption, Result
from hagicode_changes._diffs import Differ
from hagicode_changes._entries import Pair, has_content
from hagicode_changes._errors import UndoUnavailable, Untrackable, cause, listed
from hagicode_changes._notes import leave_note
from hagicode_changes._plan import plan
from hagicode_changes._restore import Restore
from hagicode_changes._store import FORMAT_VERSION, Record, Store, new_record_id
from hagicode_changes._workspace import Workspace

HANDLE = "undo"


def handle_for(folder: Path, record_id: str | None) -> dict[str, Any]:
    """For `result.extras`. Without a record, nothing was changed."""
    return {"version": FORMAT_VERSION, "folder": str(folder), "id": record_id}


def undo(result: Result) -> Result:
    """Puts back the files that a turn changed: all of them, or none. It blocks.

    What it returns has the `changes` that the undo made, and can itself be undone.
    """
    folder, id = _read_handle(result)
    changes: tuple[FileChange, ...] = ()
    try:
        if id is not None:
            store = Store(folder)
            with store.in_use(), store.one_undo_at_a_time():
                id, changes = _Undo(store, folder, id).run(result.session_id)
    except (OSError, Untrackable) as error:
        raise HagicodeError(f"Nothing was undone: {cause(error)}.") from error
    extras = {HANDLE: handle_for(folder, id)}
    return Result(status="completed", session_id=result.session_id, changes=changes, extras=extras)


def _read_handle(result: Result) -> tuple[Path, str | None]:
    if not isinstance(result, Result):
        raise InvalidOption(f"`undo` takes a turn's Result, not {type(result).__name__}.")
    match result.extras.get(HANDLE):
        case None:
            raise UndoUnavailable("This turn cannot be undone: `track_changes` was off, or a warning said why not.")
        case {"version": version} if version != FORMAT_VERSION:
            raise UndoUnavailable(f"This undo has format version {version!r}. Upgrade hagicode-changes.")
        case {"folder": str(folder), "id": None | str() as id} if id is None or re.fullmatch("[0-9a-f]{32}", id):
            if os.path.isabs(folder):
                return Path(folder), id
    raise InvalidOption(f"`result.extras[{HANDLE!r}]` is not as the turn left it.")


class _Undo:
    def __init__(self, store: Store, folder: Path, id: str) -> None:
        self._store, self._workspace, self._id = store, Workspace(bytes(folder)), id
        self._under_way = store.records / f"{id}.started"
        try:
            self._record = store.read_record(id)
        except FileNotFoundError:
            raise UndoUnavailable(f"This turn can no longer be undone: it was pruned from {store.place}.") from None
        except msgspec.DecodeError:
            raise UndoUnavailable(f"The store is damaged: {store.records / id} cannot be read.") from None
        if lost := [pair.path for pair in self._record.pairs if pair.before and pair.before.digest is None]:
            raise UndoUnavailable(f"Nothing was undone: {listed(lost)} had been too large or unreadable to keep.")
        if os.path.realpath(folder) != str(folder):
            raise UndoUnavailable(f"Nothing was undone: {listed([str(folder)])} now leads through a link.")

    def run(self, session_id: str | None) -> tuple[str | None, tuple[FileChange, ...]]:
        store, pairs = self._store, self._record.pairs
        if is_resumed := self._under_way.exists():
            Restore.remove_drafts(self._workspace, pairs, self._id)
        steps = plan(self._workspace, pairs, is_resumed=is_resumed)
        self._keep_what_is_replaced(steps)
        made = {pair.path: Pair(pair.path, pair.after, pair.before) for pair in pairs if is_resumed}
        made |= {step.path: step for step in steps if step.path not in made}
        if not made:
            return None, ()
        id, pairs = new_record_id(), sorted(made.values(), key=lambda pair: pair.path)
        record = Record(self._record.provider, pairs, not self._record.removes_work)
        changes = self._changes(pairs)
        with contextlib.ExitStack() as unless_done:
            store.write_record(id, record)
            unless_done.callback((store.records / id).unlink)
            if session_id:
                unless_done.callback(leave_note(store, session_id, id, record).unlink, missing_ok=True)
            self._under_way.touch()
            self._carry_out(steps, is_resumed)
            unless_done.pop_all()
        self._under_way.unlink()
        return id, changes

    def _keep_what_is_replaced(self, steps: list[Pair]) -> None:
        recorded = {pair.path: pair for pair in self._record.pairs}
        try:
            for step in steps:
                if step.before and has_content(step.before):
                    with self._workspace.open(step.path, step.before, insist=True) as source:
                        step.before.digest = self._store.objects.add(source, durable=True)
                    recorded[step.path].after = step.before
        finally:
            self._store.count_growth()
        # Should this undo fail, the next must know these files by their content, not by their timestamps.
        self._store.write_record(self._id, self._record)

    def _carry_out(self, steps: list[Pair], is_resumed: bool) -> None:
        restore = Restore(self._workspace, self._store.objects, steps, self._id)
        try:
            restore.run()
        except BaseException as error:
            try:
                restore.reverse().run()
            except (OSError, HagicodeError):
                reason = cause(error) if isinstance(error, Exception) else "It was interrupted"
                raise HagicodeError(f"The undo stopped half-way: {reason}. Nothing is lost; undo again.") from error
            if not is_resumed:
                self._under_way.unlink()
            raise

    def _changes(self, pairs: list[Pair]) -> tuple[FileChange, ...]:
        differ, changes = Differ(), []
        for pair in (pair for pair in pairs if pair.is_of_a_file):
            if differ.takes(pair):
                sides = (pair.before, pair.after)
                old, new = (self._store.objects.read(side.digest) if side and side.digest else b"" for side in sides)
                changes.append(differ.change(pair, old, new))
            else:
                changes.append(FileChange(os.fsdecode(pair.path)))
        return tuple(changes)
