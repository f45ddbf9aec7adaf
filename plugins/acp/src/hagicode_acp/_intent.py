"""What a tool call wants to do, in the shape that every provider gives. A quirk's word comes first."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hagicode import FileChange
from hagicode.plugin import Frame, as_dicts, as_str, change_by_replacing, change_by_writing
from hagicode_acp._quirks import Tool

PATH_KEYS = ("path", "file_path")
_FOLDER_KEYS = ("cwd", "workdir", "working_directory", "dir_path", "directory")
_PAIR_KEYS = (("old_string", "new_string"), ("old_str", "new_str"), ("old_text", "new_text"), ("oldText", "newText"))


def intent_of(tool: Tool, folder: Path) -> dict[str, Any]:
    """The keywords that a call and a request share. It may read the files that are to change."""
    is_command = tool.kind == "execute"
    command = tool.command if tool.command is not None or not is_command else _only(tool.input, "command", "cmd")
    cwd = tool.cwd if tool.cwd is not None or not is_command else _only(tool.input, *_FOLDER_KEYS)
    url = tool.url if tool.url is not None or not tool.uses_network else _url_in(tool.input)
    if tool.changes is None:
        changes = _changes(tool, folder) if tool.kind == "edit" else []
    else:
        changes = list(tool.changes() if callable(tool.changes) else tool.changes)
    return {
        "command": command,
        "cwd": cwd or None,
        "url": url or None,
        "uses_network": tool.uses_network,
        "changes": tuple(change for change in changes if change.path in tool.paths),
    }


def diffs_in(fields: Frame) -> list[Frame]:
    return [item for item in as_dicts(fields.get("content")) if item.get("type") == "diff"]


def _only(input: Frame, *keys: str) -> str | None:
    """None where two keys disagree: the model can add one that the agent ignores."""
    values = {as_str(input.get(key)) for key in keys} - {""}
    return values.pop() if len(values) == 1 else None


def _url_in(input: Frame) -> str | None:
    several = input.get("urls")
    urls = [input.get("url"), *(several if isinstance(several, list) else [several])]
    named = set(map(as_str, urls)) - {""}
    return named.pop() if len(named) == 1 else None


def _changes(tool: Tool, folder: Path) -> list[FileChange]:
    by_path: dict[str, list[Frame]] = {}
    for diff in diffs_in(tool.raw):
        by_path.setdefault(as_str(diff.get("path")), []).append(diff)
    # The input comes first, since a diff does not say whether every occurrence is replaced.
    if len(by_path) < 2 and (change := _by_input(tool.input, folder)) and change.path in tool.paths:
        return [change]
    return [_by_diffs(folder, path, diffs) for path, diffs in by_path.items()]


def _by_input(input: Frame, folder: Path) -> FileChange | None:
    if (path := _only(input, *PATH_KEYS)) is None:
        return None
    if pairs := [pair for edit in as_dicts(input.get("edits")) or [input] for pair in _pairs_in(edit)]:
        return change_by_replacing(folder, path, pairs, everywhere=input.get("replace_all") is True)
    content = input.get("content")
    return change_by_writing(folder, path, content) if isinstance(content, str) else None


def _pairs_in(edit: Frame) -> Iterator[tuple[str, str]]:
    for old, new in _PAIR_KEYS:
        if as_str(edit.get(old)) and isinstance(edit.get(new), str):
            yield edit[old], edit[new]
            return


def _by_diffs(folder: Path, path: str, diffs: list[Frame]) -> FileChange:
    """Agents give either the whole file or only the part that changes."""
    if pairs := [pair for diff in diffs for pair in _pairs_in(diff)]:
        return change_by_replacing(folder, path, pairs)
    content = diffs[-1].get("newText")
    return change_by_writing(folder, path, content) if isinstance(content, str) else FileChange(path)
