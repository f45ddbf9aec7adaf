"""One turn's work on the disk. `begin` and `finish` block, and each runs in a thread that may be abandoned."""

import contextlib
import io
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import attrs

from hagicode import FileChange
from hagicode_changes._diffs import Differ
from hagicode_changes._entries import Pair, has_content, is_still, joined, stamp_of
from hagicode_changes._errors import UndoUnavailable, cause, listed
from hagicode_changes._notes import waiting_notes
from hagicode_changes._objects import Shrunk, digest_of
from hagicode_changes._pruning import prune_others, prune_own
from hagicode_changes._scan import MOST_FILE_BYTES, Scan
from hagicode_changes._snapshot import Snapshot, differences, load_snapshot, save_snapshot
from hagicode_changes._store import Record, Store, new_record_id
from hagicode_changes._workspace import NOT_THERE, Workspace


class _Abandoned(Exception):
    pass


@attrs.define
class Findings:
    """Usable at any moment: the names come first, and `changes` gains diffs and loses what was only touched."""

    changes: dict[bytes, FileChange | None]
    record_id: str | None
    warnings: list[str]
    can_be_undone: bool = True
    is_complete: bool = False


class Tracker:
    def __init__(self, folder: Path, provider: str) -> None:
        self.notes: dict[Path, str] = {}
        self.findings: Findings | None = None
        self._folder, self._provider, self._workspace = folder, provider, Workspace(bytes(folder))
        self._id = new_record_id()
        self._before: Snapshot = {}
        self._began_alone = self._is_abandoned = False
        self._held = contextlib.ExitStack()
        self._working = threading.Lock()

    def abandon(self) -> None:
        """Lets go of the store: now, or as soon as a running thread notices."""
        self._is_abandoned = True
        if self._working.acquire(blocking=False):
            self._held.close()
            self._working.release()

    def begin(self, session_id: str | None) -> None:
        with self._work():
            self._store = store = Store(self._folder)
            self.notes = waiting_notes(store, self._provider, session_id) if session_id else {}
            self._held.enter_context(store.in_use(self._check, self._begin_alone))
            if not self._began_alone:
                self._sign()
            prune_others(store)
            scan = Scan(self._workspace.root, load_snapshot(store.cache), self._check, is_end=False)
            try:
                self._keep_contents(scan)
            finally:
                store.count_growth()
            if scan.fresh:
                save_snapshot(store.cache, scan.snapshot, scan.fresh)
            self._before = scan.snapshot

    def finish(self, is_placeholder: Callable[[Pair], bool]) -> None:
        with self._work():
            scan = Scan(self._workspace.root, self._before, self._check, is_end=True)
            pairs = [pair for pair in differences(self._before, scan.snapshot, scan.fresh) if not is_placeholder(pair)]
            pairs.sort(key=lambda pair: pair.path)
            files = [pair for pair in pairs if pair.is_of_a_file]
            findings = Findings({pair.path: FileChange(os.fsdecode(pair.path)) for pair in files}, None, [])
            self._record(pairs, findings)
            self.findings, differ = findings, Differ(self._check)
            for pair in sorted(files, key=lambda pair: pair.after.size if pair.after else 0):
                self._check()
                with contextlib.suppress(OSError, UndoUnavailable):  # It stays named, without a diff.
                    findings.changes[pair.path] = self._compare(pair, differ)
            if files:
                self._record(pairs := [pair for pair in pairs if not is_still(pair.before, pair.after)], findings)
            findings.warnings += self._cautions(pairs)
            findings.is_complete = True

    def forget_notes(self) -> None:
        for path in self.notes:
            with contextlib.suppress(OSError):
                path.unlink()

    @contextlib.contextmanager
    def _work(self) -> Iterator[None]:
        try:
            with self._working, contextlib.suppress(_Abandoned):
                yield
        finally:
            if self._is_abandoned:
                self.abandon()

    def _check(self) -> None:
        if self._is_abandoned:
            raise _Abandoned

    def _begin_alone(self) -> None:
        prune_own(self._store)
        self._sign()
        self._began_alone = True

    def _sign(self) -> None:
        """Whoever finds another signature at the end was not alone."""
        with open(os.open(self._store.folder / "latest", os.O_WRONLY | os.O_CREAT, 0o600), "w") as latest:
            latest.write(self._id)

    def _keep_contents(self, scan: Scan) -> None:
        for folder, contents in scan.fresh.items():
            for name, seen in contents.items():
                entry = seen.entry
                if not seen.is_covered:
                    entry.digest = None if has_content(entry) else b""  # Pruning may take what is not covered.
                elif entry.digest is None and entry.size <= MOST_FILE_BYTES:
                    self._check()
                    try:
                        source = self._workspace.open(joined(folder, name), entry)
                    except OSError as error:
                        if isinstance(error, PermissionError) or error.errno in NOT_THERE:
                            continue
                        raise
                    with source, contextlib.suppress(Shrunk):
                        entry.digest = self._store.objects.add(source, self._check)

    def _compare(self, pair: Pair, differ: Differ) -> FileChange | None:
        """Learns the new content's digest. The content itself is kept only when an undo is about to replace it."""
        before, after, new = pair.before, pair.after, b""
        named, wants_diff = FileChange(os.fsdecode(pair.path)), differ.takes(pair)
        if after and has_content(after):
            if after.size > MOST_FILE_BYTES:
                return named
            with self._workspace.open(pair.path, after) as source:
                if not isinstance(source, io.BytesIO) and stamp_of(os.fstat(source.fileno())) != after.stamp:
                    return named  # Written since, which an undo must take as a conflict.
                new = source.read(after.size) if wants_diff else b""
                after.digest = digest_of(io.BytesIO(new) if wants_diff else source, self._check)
        if is_still(before, after):
            return None
        if not wants_diff or (before and before.digest is None):
            return named
        return differ.change(pair, self._store.objects.read(before.digest) if before and before.digest else b"", new)

    def _record(self, pairs: list[Pair], findings: Findings) -> None:
        try:
            if pairs:
                self._store.write_record(self._id, Record(self._provider, pairs))
            elif findings.record_id:
                (self._store.records / self._id).unlink()
        except OSError as error:
            if findings.record_id is None and findings.can_be_undone:
                findings.can_be_undone = False
                findings.warnings.append(f"The changes of this turn cannot be undone: {cause(error)}.")
        else:
            findings.record_id, findings.can_be_undone = self._id if pairs else None, True

    def _cautions(self, pairs: list[Pair]) -> Iterator[str]:
        if lost := [pair.path for pair in pairs if pair.before and pair.before.digest is None]:
            yield f"This turn cannot be undone: it changed {listed(lost)}, too large or unreadable to keep."
        with contextlib.suppress(OSError):
            if pairs and not (self._began_alone and (self._store.folder / "latest").read_text() == self._id):
                yield "Another turn ran in this folder meanwhile. These changes, and their undo, may include its work."
