"""One file's change as a patch that `git apply` takes."""

import difflib
import io
import os
import re
import stat
import time
from collections.abc import Callable, Iterator

from hagicode import FileChange
from hagicode_changes._entries import Entry, Pair, has_content

MOST_DIFFED_BYTES = 1 << 20
_MOST_BYTES_IN_ALL = 16 << 20
_MOST_MATCHED_LINES = 30_000
_MATCHING_SECONDS = 2
_CONTEXT = 3
_ESCAPES = {b"\t": rb"\t", b"\n": rb"\n", b'"': rb"\"", b"\\": rb"\\"}


class Differ:
    """Makes the diffs of one result. `check` may raise, to end a long one."""

    def __init__(self, check: Callable[[], None] = lambda: None) -> None:
        self._check, self._room = check, _MOST_BYTES_IN_ALL

    def takes(self, pair: Pair) -> bool:
        sizes = [side.size for side in (pair.before, pair.after) if side and has_content(side)]
        return self._room > 0 and max(sizes) <= MOST_DIFFED_BYTES

    def change(self, pair: Pair, old: bytes, new: bytes) -> FileChange:
        if b"\0" in old or b"\0" in new:
            return FileChange(os.fsdecode(pair.path))
        before, after = (side if has_content(side) else None for side in (pair.before, pair.after))
        if before and after and stat.S_IFMT(before.mode) != stat.S_IFMT(after.mode):
            lines = [*self._patch(pair.path, before, None, old, b""), *self._patch(pair.path, None, after, b"", new)]
        else:
            lines = list(self._patch(pair.path, before, after, old, new))
        patch = b"".join(lines)
        self._room -= len(patch)
        return FileChange(os.fsdecode(pair.path), patch.decode(errors="backslashreplace"))

    def _patch(self, path: bytes, before: Entry | None, after: Entry | None, old: bytes, new: bytes) -> Iterator[bytes]:
        a, b = _quoted(b"a/" + path), _quoted(b"b/" + path)
        yield b"diff --git %s %s\n" % (a, b)
        if before is None or after is None:
            yield b"%s file mode %s\n" % (b"deleted" if before else b"new", _mode(before or after))
        elif before.mode != after.mode:
            yield b"old mode %s\nnew mode %s\n" % (_mode(before), _mode(after))
        if old != new:
            end = b"\t\n" if b" " in path else b"\n"
            yield b"--- " + (a + end if before else b"/dev/null\n") + b"+++ " + (b + end if after else b"/dev/null\n")
            for line in self._hunks(io.BytesIO(old).readlines(), io.BytesIO(new).readlines()):
                yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"

    def _hunks(self, old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
        for group in _Matcher(old, new, self._check).get_grouped_opcodes(_CONTEXT):
            yield b"@@ -%s +%s @@\n" % (_range(group[0][1], group[-1][2]), _range(group[0][3], group[-1][4]))
            for tag, old_start, old_end, new_start, new_end in group:
                yield from ((b" " if tag == "equal" else b"-") + line for line in old[old_start:old_end])
                yield from (b"+" + line for line in new[new_start:new_end] if tag != "equal")


class _Matcher(difflib.SequenceMatcher[bytes]):
    """difflib can take cubic time. What it has not matched soon enough is shown as replaced, which is still true."""

    def __init__(self, old: list[bytes], new: list[bytes], check: Callable[[], None]) -> None:
        super().__init__(None, old, new)
        self._old, self._new, self._check = old, new, check
        self._deadline = time.monotonic() + _MATCHING_SECONDS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        assert ahi is not None and bhi is not None
        self._check()
        old, new = self._old[alo:ahi], self._new[blo:bhi]
        if head := len(os.path.commonprefix([old, new])):  # noqa: RUF071 (lists of lines)
            return difflib.Match(alo, blo, head)
        if tail := len(os.path.commonprefix([old[::-1], new[::-1]])):  # noqa: RUF071
            return difflib.Match(ahi - tail, bhi - tail, tail)
        if max(len(old), len(new)) > _MOST_MATCHED_LINES or time.monotonic() > self._deadline:
            return difflib.Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def _range(start: int, end: int) -> bytes:
    return b"%d" % end if end - start == 1 else b"%d,%d" % (start + (end > start), end - start)


def _mode(entry: Entry | None) -> bytes:
    return b"%o" % entry.mode if entry and stat.S_ISREG(entry.mode) else b"120000"


def _quoted(name: bytes) -> bytes:
    if os.fsdecode(name).isprintable() and not re.search(rb'["\\]', name):
        return name
    return b'"%s"' % re.sub(rb'["\\]|[^ -~]', lambda odd: _ESCAPES.get(odd[0]) or rb"\%03o" % ord(odd[0]), name)
