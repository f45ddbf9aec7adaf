"""Which files a call of OMP's `edit` tool changes, and how."""

import os
import re
from pathlib import Path

from hagicode import FileChange
from hagicode.plugin import Frame, as_dicts, as_list, as_str, change_by_patching, change_by_replacing

_MOVE = re.compile(r"^\s*(MV\b|\*\*\* Move to)", re.MULTILINE)
_HEADER = re.compile(r"^(?:\[(.+)#\w{4}\]|\*\*\* (?:Add|Update|Delete) File: (.+?))\r?$", re.MULTILINE)
_NUMBERED = re.compile(r"^([-+ ])(\d{1,9})\|(.*)", re.MULTILINE)


def files_in_dialog(details: object) -> list[str]:
    """The input has several dialects, so a request rests on OMP's own reading of it."""
    lines = list(map(as_str, as_list(details)))
    is_complete = all(line.startswith("File: ") and line != "File: (unknown)" and "…" not in line for line in lines)
    return [line.removeprefix("File: ") for line in lines] if is_complete else []


def files_in_input(input: Frame) -> list[str]:
    patch = as_str(input.get("input"))
    named = [tagged or plain for tagged, plain in _HEADER.findall(patch)] if patch else [as_str(input.get("path"))]
    return list(dict.fromkeys(named))


def edited_files(input: Frame, files: list[str], cwd: str) -> list[str]:
    """`files`, or none if they may not be all: nothing names where a file moves to."""
    is_move = any(edit.get("rename") for edit in as_dicts(input.get("edits")))
    if is_move or any(_MOVE.search(as_str(input.get(key))) for key in ("input", "_input")):
        return []
    # In place of a file that is missing, OMP changes one of that name in another folder, such as .omp.
    are_meant = all(_exists(file, cwd) or _is_created(file, input) for file in files)
    return files if are_meant else []


def changes_of(input: Frame, files: list[str], preview: list[Frame], folder: Path) -> tuple[FileChange, ...]:
    """A preview quotes its file, so it counts only inside `folder`."""
    diffs = {os.path.normpath(folder / as_str(file.get("path"))): as_str(file.get("diff")) for file in preview}

    def change(path: str) -> FileChange:
        if "old_string" in input and "input" not in input:
            pair = as_str(input["old_string"]), as_str(input.get("new_string"))
            return change_by_replacing(folder, path, [pair], everywhere=input.get("replace_all") is True)
        is_inside = Path(os.path.realpath(path)).is_relative_to(folder)
        return change_by_patching(folder, path, _hunks(diffs.get(path, "")) if is_inside else "")

    return tuple(map(change, files))


def _hunks(numbered: str) -> str:
    """OMP numbers an added line as in the new file, and any other as in the old one."""
    hunks: list[tuple[int, int, list[str]]] = []
    due = growth = 0
    for sign, number, text in _NUMBERED.findall(numbered):
        old = int(number) - (growth if sign == "+" else 0)
        if not hunks or old != due:
            hunks.append((old, old + growth, []))
        hunks[-1][2].append(f"{sign}{text}\n")
        due, growth = old + (sign != "+"), growth + (sign == "+") - (sign == "-")

    def span(start: int, lines: list[str], other_sign: str) -> str:
        count = sum(line[0] != other_sign for line in lines)
        return f"{start - (count == 0)},{count}"

    changed = [hunk for hunk in hunks if any(line[0] != " " for line in hunk[2])]
    return "".join(
        f"@@ -{span(old, lines, '+')} +{span(new, lines, '-')} @@\n{''.join(lines)}" for old, new, lines in changed
    )


def _exists(file: str, cwd: str) -> bool:
    path = os.path.join(cwd, file)
    return os.path.isfile(path) and os.path.isfile(os.path.normpath(path))


def _is_created(file: str, input: Frame) -> bool:
    if "input" not in input and "_input" not in input:
        edits = as_dicts(input.get("edits"))
        replaces = any("old_string" in part for part in (input, *edits))
        return not replaces and [edit.get("op") for edit in edits] == ["create"]
    lines = [line for key in ("input", "_input") for line in as_str(input.get(key)).splitlines()]
    mentions = [line for line in lines if file in line and not line.startswith("+")]
    return "path" not in input and mentions == [f"*** Add File: {file}"]
