"""Which files a call of OMP's `edit` tool changes."""

import re

from hagicode.plugin import Frame, as_dicts, as_str

_MOVE = re.compile(r"^\s*(MV\b|\*\*\* Move to)", re.MULTILINE)


def edited_files(input: Frame, dialog_lines: list[str]) -> list[str]:
    """All of them, or none if that is in doubt.

    The input has several dialects, so we take OMP's own reading from its dialog. That leaves out where a file moves to.
    """
    is_move = any(edit.get("rename") for edit in as_dicts(input.get("edits")))
    if is_move or any(_MOVE.search(as_str(input.get(key))) for key in ("input", "_input")):
        return []
    is_complete = all(
        line.startswith("File: ") and line != "File: (unknown)" and "…" not in line for line in dialog_lines
    )
    return [line.removeprefix("File: ") for line in dialog_lines] if is_complete else []
