"""What an edit will do to a file, as one unified diff, whichever way a CLI describes it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hagicode._results import FileChange

_MOST_CHARACTERS = 1024 * 1024
_MOST_COMPARED_LINES = 1500  # difflib can take quadratic time or worse, and this runs on the event loop.
_CONTEXT = 3
_NO_NEWLINE = "\n\\ No newline at end of file\n"


def change_by_writing(folder: Path, path: str, content: str | None) -> FileChange:
    """`content` becomes the whole file, and `None` removes it."""
    before = _text_on_disk(folder, path)
    if before == content:  # A CLI that does not ask may have written it already.
        before = None
    return _change(folder, path, before, content)


def change_by_replacing(
    folder: Path, path: str, replacements: Iterable[tuple[str, str]], *, everywhere: bool = False
) -> FileChange:
    """Each pair is an old text and a new one. Where the file does not hold them, the diff is of the pairs alone."""
    pairs = list(replacements)
    before = after = _text_on_disk(folder, path)
    for old, new in pairs:
        times = after.count(old) if after and old else 0
        if after is None or not times or (everywhere and times * len(new) > _MOST_CHARACTERS):
            hunks = "".join(_hunks(_whole_lines(old), _whole_lines(new)) for old, new in pairs)
            return change_by_patching(folder, path, hunks)
        after = after.replace(old, new, -1 if everywhere else 1)
    return _change(folder, path, before, after)


def change_by_patching(folder: Path, path: str, patch: str) -> FileChange:
    """`patch` is the CLI's own diff of that one file, with any header or none."""
    first = re.search(r"^@@", patch, re.MULTILINE)
    if first is None:
        return FileChange(path)
    hunks = _whole_lines(patch[first.start() :])
    return FileChange(path, _header(folder, path, hunks.startswith("@@ -0,0 "), is_removed=False) + hunks)


def _change(folder: Path, path: str, before: str | None, after: str | None) -> FileChange:
    if before is after is None or len(after or "") > _MOST_CHARACTERS:
        return FileChange(path)
    return FileChange(path, _header(folder, path, before is None, after is None) + _hunks(before or "", after or ""))


def _text_on_disk(folder: Path, path: str) -> str | None:
    """Only from inside `folder`: by naming a file of keys, the agent could otherwise put it into the host's logs."""
    try:
        target = Path(os.path.realpath(folder / os.path.expanduser(path)))
        if target.is_relative_to(folder) and target.is_file() and target.stat().st_size <= _MOST_CHARACTERS:
            return target.read_bytes().decode(errors="replace")
    except (OSError, ValueError):
        pass
    return None


def _header(folder: Path, path: str, is_new: bool, is_removed: bool) -> str:
    whole = Path(os.path.normpath(folder / path))
    name = (whole.relative_to(folder) if whole.is_relative_to(folder) else whole).as_posix()
    name = name.replace("\n", "\\n").replace("\r", "\\r")
    old, new = (name, name) if os.path.isabs(name) else (f"a/{name}", f"b/{name}")
    return f"--- {'/dev/null' if is_new else old}\n+++ {'/dev/null' if is_removed else new}\n"


def _whole_lines(text: str) -> str:
    return text if text.endswith("\n") or not text else f"{text}\n"


def _hunks(before: str, after: str) -> str:
    import difflib  # noqa: PLC0415

    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    start = max(_shared(old, new) - _CONTEXT, 0)
    end = max(_shared(old[start:][::-1], new[start:][::-1]) - 2 * _CONTEXT, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) <= _MOST_COMPARED_LINES:
        groups = list(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT))
    else:
        groups = [[("replace", 0, len(old), 0, len(new))]]
    lines = []
    for group in groups:
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = group[0], group[-1]
        lines.append(f"@@ -{_span(start, old_from, old_to)} +{_span(start, new_from, new_to)} @@\n")
        for tag, i, j, k, m in group:
            lines += [(" " if tag == "equal" else "-") + line for line in old[i:j]]
            lines += [f"+{line}" for line in new[k:m] if tag != "equal"]
    return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines both begin with."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((number for number, (a, b) in pairs if a != b), min(len(old), len(new)))


def _span(offset: int, start: int, end: int) -> str:
    return f"{offset + start + (end > start)},{end - start}"
