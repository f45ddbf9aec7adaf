"""Walks a workspace, and reads no file but the ignore rules. A folder without news costs one `lstat` for each name."""

import contextlib
import functools
import os
import stat
import time
from collections.abc import Callable

from hagicode_changes._entries import Entry, has_content, is_folder, joined, stamp_of
from hagicode_changes._errors import Untrackable, listed
from hagicode_changes._ignores import Rules
from hagicode_changes._repository import git_folder_of, read_text
from hagicode_changes._snapshot import Folder, Fresh, Seen, Snapshot
from hagicode_changes._store import usual_place
from hagicode_changes._workspace import NOT_THERE, open_folder

MOST_FILE_BYTES = 128 << 20
_MOST_BYTES = 2 << 30
_MOST_NAMES = 250_000
_MOST_DEPTH = 200
_SECOND = 10**9
_KINDS = (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR, stat.S_IFIFO)


class Scan:
    """At a turn's end, a name that `earlier` has stays covered or left out, whatever became of the ignore rules.

    So a file that only stopped being ignored is not new, and one that became ignored is not gone.
    """

    def __init__(self, root: bytes, earlier: Snapshot, check: Callable[[], None], *, is_end: bool) -> None:
        self.snapshot: Snapshot = {}
        self.fresh: Fresh = {}
        self._root, self._earlier, self._check, self._is_end = root, earlier, check, is_end
        self._started = time.time_ns()
        self._store = bytes(usual_place())  # Of other workspaces, where this one is the home.
        self._names = self._bytes = 0
        self._visit(None, root, b"", Rules.above(root))

    def _visit(self, parent: int | None, name: bytes, path: bytes, rules: Rules) -> None:
        self._check()
        whole = self._root + b"/" + path if path else self._root
        handle = None
        try:
            try:
                handle = open_folder(name, parent)
                folder, rules = self._look(handle, path, whole, rules)
            except OSError as error:
                if not path or not (isinstance(error, PermissionError) or error.errno in NOT_THERE):
                    raise
                if isinstance(error, PermissionError) and self._is_end and path in self._earlier:
                    raise Untrackable(f"the folder {listed([path])} can no longer be read") from None
                return
            self.snapshot[path] = folder
            self._count(folder, path)
            for child in folder.subfolders:
                inner = joined(path, child)
                if not (self._is_end and inner not in self._earlier and self._was_a_folder(path, child)):
                    self._visit(handle, child, inner, rules.buried() if child in folder.ignored else rules)
        finally:
            if handle is not None:
                os.close(handle)

    def _was_a_folder(self, path: bytes, name: bytes) -> bool:
        """If so, and the snapshot lacks it, it was unreadable, and what it holds is not new."""
        return path in self._earlier and name in self._earlier[path].subfolders

    def _count(self, folder: Folder, path: bytes) -> None:
        self._names, self._bytes = self._names + len(folder.names), self._bytes + folder.size
        if self._names > _MOST_NAMES or (self._bytes > _MOST_BYTES and not self._is_end):
            limits = f"{_MOST_NAMES:,} files or {_MOST_BYTES >> 30} GiB"
            raise Untrackable(f"the folder holds more than {limits}; name what does not matter in a .gitignore")
        if path.count(b"/") > _MOST_DEPTH:
            raise Untrackable(f"folders are nested more than {_MOST_DEPTH} deep")

    def _look(self, handle: int, path: bytes, whole: bytes, rules: Rules) -> tuple[Folder, Rules]:
        old, info = self._earlier.get(path), os.fstat(handle)
        stamp = hash(stamp_of(info))
        if old is not None and old.stamp == stamp:
            names, has_git = old.names, old.has_git
        else:
            names = list(map(os.fsencode, os.listdir(handle)))
            if has_git := b".git" in names:
                names.remove(b".git")
        if has_git and (git_folder := git_folder_of(whole)):
            rules = Rules.at_top(whole, git_folder)
        if b".gitignore" in names:
            rules = rules.with_file(whole, read_text(b".gitignore", handle, follow=False))
        if old is not None and old.stamp == stamp and self._is_as_it_was(old, handle, whole, rules):
            return old, rules
        folder = Folder(stamp if self._is_settled(info) else None, names, has_git, None, rules.key, {}, [], 0)
        self.fresh[path] = self._fill(folder, old, handle, whole, rules)
        return folder, rules

    def _is_as_it_was(self, old: Folder, handle: int, whole: bytes, rules: Rules) -> bool:
        if not self._is_end:
            if old.rules != rules.key:
                return False
            for name, is_covered in old.ignored.items():
                if rules.tracks(whole + b"/" + name) != is_covered:
                    return False
        lstat = os.lstat
        try:
            return old.stamps == hash(tuple([stamp_of(lstat(name, dir_fd=handle)) for name in old.names]))
        except FileNotFoundError:
            return False

    def _fill(self, folder: Folder, old: Folder | None, handle: int, whole: bytes, rules: Rules) -> dict[bytes, Seen]:
        known, contents = old.contents() if old else {}, {}
        has_same_rules = old is not None and old.rules == rules.key
        for name in folder.names:
            self._check()
            with contextlib.suppress(FileNotFoundError):
                info = os.lstat(name, dir_fd=handle)
                entry, was, path = Entry.of(info), known.get(name), whole + b"/" + name
                if was and was.is_settled and was.entry.stamp == entry.stamp:
                    entry.digest = was.entry.digest
                if was and self._is_end and (not was.is_covered or stat.S_IFMT(entry.mode) in _KINDS):
                    is_ignored, is_covered = was.is_ignored, was.is_covered
                else:
                    is_known = was and has_same_rules and is_folder(was.entry) == is_folder(entry)
                    is_ignored = was.is_ignored if was and is_known else rules.ignores(path, is_folder(entry))
                    is_covered = (not is_ignored or rules.tracks(path)) and self._may_cover(path, entry)
                contents[name] = Seen(entry, self._is_settled(info), is_ignored, is_covered)
                if is_ignored:
                    folder.ignored[name] = is_covered
                if is_covered and is_folder(entry):
                    folder.subfolders.append(name)
                elif is_covered and has_content(entry) and entry.size <= MOST_FILE_BYTES:
                    folder.size += entry.size
        if all(seen.is_settled or not seen.is_covered for seen in contents.values()):
            folder.stamps = hash(tuple([seen.entry.stamp for seen in contents.values()]))
        return contents

    def _may_cover(self, path: bytes, entry: Entry) -> bool:
        if stat.S_IFMT(entry.mode) not in _KINDS or path == self._store:
            return False
        return not self._is_end or entry.identity not in self._left_out

    @functools.cached_property
    def _left_out(self) -> set[tuple[int, ...]]:
        """An ignored file that the turn moved into view is still the user's, and no undo may remove it."""
        found = (seen for folder in self._earlier.values() if folder.ignored for seen in folder.contents().values())
        return {seen.entry.identity for seen in found if not seen.is_covered}

    def _is_settled(self, info: os.stat_result) -> bool:
        """The kernel's clock ticks every 10 ms at the least. Some file systems count in seconds, or in twos."""
        return self._started - info.st_ctime_ns > (_SECOND // 20 if info.st_ctime_ns % _SECOND else 3 * _SECOND)
