"""Keeps the store within its bounds, at the start of a turn."""

import contextlib
import os
import shutil
import time
from pathlib import Path

import msgspec

from hagicode_changes._objects import on_disk
from hagicode_changes._snapshot import load_snapshot
from hagicode_changes._store import Store, size_of, try_lock, write_whole
from hagicode_changes._workspace import open_folder

_KEPT_RECORDS, _MOST_RECORDS = 100, 120  # The gap saves most turns the work.
_KEPT_HISTORY_BYTES, _MOST_FOLDER_BYTES = 1 << 30, 4 << 30
_MOST_STORE_BYTES = 8 << 30
_MOST_IDLE_SECONDS = 30 * 24 * 3600
_SURVEY_SECONDS = 600


def prune_own(store: Store) -> None:
    """Only for the store's sole user."""
    ids = sorted((name for name in os.listdir(store.records) if "." not in name), reverse=True)
    if (
        len(ids) < _MOST_RECORDS
        and size_of(store.folder) <= _MOST_FOLDER_BYTES
        and not _is_due(store.folder, 24 * 3600)
    ):
        return
    folders = load_snapshot(store.cache).values()
    wanted = {seen.entry.digest for folder in folders for seen in folder.contents().values()}
    kept: set[str] = set()
    history = 0
    for id in ids[:_KEPT_RECORDS]:
        with contextlib.suppress(msgspec.DecodeError):
            pairs = store.read_record(id).pairs
            sizes = {side.digest: side.size for pair in pairs for side in (pair.before, pair.after) if side}
            history += sum(on_disk(size) for digest, size in sizes.items() if digest and digest not in wanted)
            if kept and history > _KEPT_HISTORY_BYTES:
                break
            wanted.update(sizes)
            kept.add(id)
    for path in store.records.iterdir():
        if path.stem not in kept:
            path.unlink()
    for path in store.folder.glob(".*"):  # A killed host's drafts.
        path.unlink()
    write_whole(store.folder / "sizes", b"%d\n" % store.objects.keep_only(filter(None, wanted)))


def prune_others(store: Store) -> None:
    """Removes whole workspaces' parts, the longest unused first."""
    if not _is_due(store.place, _SURVEY_SECONDS):
        return
    used = {}
    for folder in store.folder.parent.iterdir():
        with contextlib.suppress(FileNotFoundError):
            used[folder] = 0 if folder.suffix else folder.stat().st_mtime
    total = 0
    for folder in sorted(used, key=used.__getitem__, reverse=True):
        total += size_of(folder)
        if total > _MOST_STORE_BYTES or time.time() - used[folder] > _MOST_IDLE_SECONDS:
            with contextlib.suppress(FileNotFoundError):
                _remove_unless_in_use(folder)


def _remove_unless_in_use(folder: Path) -> None:
    handle = open_folder(bytes(folder))
    try:
        if try_lock(handle, alone=True) and os.path.samestat(os.fstat(handle), folder.stat()):
            # Renamed first, so that a half-removed one is never used.
            shutil.rmtree(folder.rename(folder.with_suffix(f".{os.urandom(4).hex()}")))
    finally:
        os.close(handle)


def _is_due(folder: Path, seconds: float) -> bool:
    mark = folder / "pruned"
    with contextlib.suppress(FileNotFoundError):
        if time.time() - mark.stat().st_mtime < seconds:
            return False
    mark.touch()
    return True
