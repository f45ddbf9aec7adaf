"""Which files a call of OMP's `edit` tool changes."""

import os
import re

from hagicode.plugin import Frame, as_dicts, as_str

_MOVE = re.compile(r"^\s*(MV\b|\*\*\* Move to)", re.MULTILINE)


def edited_files(input: Frame, dialog_lines: list[str], cwd: str) -> list[str]:
    """All of them, or none if that is in doubt.

    The input has several dialects, so we take OMP's own reading from its dialog. That leaves out where a file moves to.
    """
    is_move = any(edit.get("rename") for edit in as_dicts(input.get("edits")))
    if is_move or any(_MOVE.search(as_str(input.get(key))) for key in ("input", "_input")):
        return []
    is_complete = all(
        line.startswith("File: ") and line != "File: (unknown)" and "…" not in line for line in dialog_lines
    )
    files = [line.removeprefix("File: ") for line in dialog_lines]
    # In place of a file that is missing, OMP changes one of that name in another folder, such as .omp.
    are_meant = all(_exists(file, cwd) or _is_created(file, input) for file in files)
    return files if is_complete and are_meant else []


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
