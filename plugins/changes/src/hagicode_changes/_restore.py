"""Carries an undo's steps out. All contents are written beside their places before the first file is replaced."""

import contextlib
import os
import stat
from collections.abc import Iterator

from hagicode_changes._entries import Entry, Pair, ancestors, has_content, is_folder, joined
from hagicode_changes._errors import UndoConflict
from hagicode_changes._objects import Objects
from hagicode_changes._workspace import Workspace


class Restore:
    """`steps` are in order of path. `reverse()` gives the way back from however far `run` came."""

    def __init__(self, workspace: Workspace, objects: Objects, steps: list[Pair], label: str) -> None:
        self._workspace, self._objects, self._steps, self._label = workspace, objects, steps, label
        self._touched: set[bytes] = set()

    def run(self) -> None:
        folders = [step for step in self._steps if is_folder(step.before)]
        for step in folders:
            if step.before and step.before.mode & stat.S_IRWXU != stat.S_IRWXU:
                with self._touching(step), self._workspace.folder(step.path) as handle:
                    os.chmod(handle, step.before.mode | stat.S_IRWXU)
        drafts: dict[bytes, bytes] = {}
        try:
            for number, step in enumerate(self._steps):
                if step.after and not is_folder(step.after):
                    drafts[step.path] = joined(self._nearest_folder(step.path), b"%s%d" % (self._prefix, number))
                    self._write(drafts[step.path], step.after)
            self._require_unchanged()
            self._remove()
            self._place(drafts)
        finally:
            for draft in drafts.values():
                with contextlib.suppress(OSError), self._workspace.parent(draft) as (parent, name):
                    os.unlink(name, dir_fd=parent)

    def reverse(self) -> "Restore":
        touched = [step for step in self._steps if step.path in self._touched]
        steps = [Pair(step.path, self._workspace.entry(step.path), step.before) for step in touched]
        return Restore(self._workspace, self._objects, steps, self._label)

    @staticmethod
    def remove_drafts(workspace: Workspace, pairs: list[Pair], label: str) -> None:
        """Those of a host that was killed."""
        for folder in {b"", *(folder for pair in pairs for folder in ancestors(pair.path))}:
            with contextlib.suppress(OSError), workspace.folder(folder) as handle:
                for name in os.listdir(handle):
                    if os.fsencode(name).startswith(_draft_prefix(label)):
                        os.unlink(name, dir_fd=handle)

    @property
    def _prefix(self) -> bytes:
        return _draft_prefix(self._label)

    @contextlib.contextmanager
    def _touching(self, step: Pair) -> Iterator[None]:
        """A call that the system refused has changed nothing. One that was interrupted may have."""
        was_touched = step.path in self._touched
        self._touched.add(step.path)
        try:
            yield
        except OSError:
            if not was_touched:
                self._touched.remove(step.path)
            raise

    def _nearest_folder(self, path: bytes) -> bytes:
        return next((folder for folder in ancestors(path) if is_folder(self._workspace.entry(folder))), b"")

    def _write(self, path: bytes, entry: Entry) -> None:
        with self._workspace.parent(path) as (parent, name):
            if stat.S_ISLNK(entry.mode):
                os.symlink(self._objects.read(entry.digest or b""), name, dir_fd=parent)
                with contextlib.suppress(OSError):
                    os.chown(name, *entry.owner, dir_fd=parent, follow_symlinks=False)
                return
            if stat.S_ISFIFO(entry.mode):
                os.mkfifo(name, 0o600, dir_fd=parent)
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL if has_content(entry) else os.O_RDONLY | os.O_NONBLOCK
            handle = os.open(name, flags | os.O_NOFOLLOW, 0o600, dir_fd=parent)
        with open(handle, "wb") as target:
            if entry.digest:
                target.writelines(self._objects.chunks(entry.digest))
                target.flush()
            _set_rights(handle, entry)

    def _require_unchanged(self) -> None:
        """Writing may have taken a while."""
        changed = []
        for step in self._steps:
            now, was = self._workspace.entry(step.path), step.before
            if not (is_folder(now) and is_folder(was)) and (now and now.identity) != (was and was.identity):
                changed.append(os.fsdecode(step.path))
        if changed:
            raise UndoConflict(changed)

    def _remove(self) -> None:
        for step in reversed(self._steps):
            if step.before and (step.after is None or is_folder(step.before) != is_folder(step.after)):
                with self._touching(step), self._workspace.parent(step.path) as (parent, name):
                    (os.rmdir if is_folder(step.before) else os.unlink)(name, dir_fd=parent)

    def _place(self, drafts: dict[bytes, bytes]) -> None:
        for step in self._steps:
            if step.path in drafts or (step.after and not is_folder(step.before)):
                with self._touching(step), self._workspace.parent(step.path) as (parent, name):
                    if step.path not in drafts:
                        os.mkdir(name, 0o700, dir_fd=parent)
                        continue
                    with self._workspace.parent(drafts[step.path]) as (source, draft):
                        os.replace(draft, name, src_dir_fd=source, dst_dir_fd=parent)
                    del drafts[step.path]
        for step in reversed(self._steps):
            if step.after and is_folder(step.after):
                with self._touching(step), self._workspace.folder(step.path) as handle:
                    _set_rights(handle, step.after)


def _draft_prefix(label: str) -> bytes:
    return f".hagicode-undo-{label}-".encode()


def _set_rights(handle: int, entry: Entry) -> None:
    mode = stat.S_IMODE(entry.mode)
    try:
        os.chown(handle, *entry.owner)
    except OSError:  # It stays ours, and must not run with our rights.
        mode &= ~(stat.S_ISUID | stat.S_ISGID)
    os.chmod(handle, mode)
