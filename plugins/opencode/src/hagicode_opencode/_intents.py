"""What a tool's input says that it will do."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import attrs

from hagicode import FileChange, ToolCall
from hagicode.plugin import Frame, ToolKind, as_str, change_by_replacing, change_by_writing

KINDS: dict[str, ToolKind] = {
    "bash": "execute",
    "shell": "execute",
    "execute": "execute",
    "read": "read",
    "list": "read",
    "lsp": "read",
    "webfetch": "read",
    "edit": "edit",
    "write": "edit",
    "patch": "edit",
    "apply_patch": "edit",
    "multiedit": "edit",
    "glob": "search",
    "grep": "search",
    "websearch": "search",
}

_FILE_HEADER = re.compile(r"^[ \t]*\*\*\* (Add|Delete|Update) File:(.*)$\n?", re.MULTILINE)
_MOVE = re.compile(r"^\*\*\* Move to:(.*)$", re.MULTILINE)


@attrs.frozen
class Place:
    """`folder` is the caller's. `directory` is where the conversation works, which a 2.x agent can change."""

    folder: Path
    directory: str
    expands_home: bool

    def locate(self, path: str) -> str:
        if self.expands_home and (path == "~" or path.startswith("~/")):
            return path
        whole = os.path.join(self.directory, path)
        # 2.x takes `..` off the text first, and 1.x may leave it to the system. After a link, these differ.
        return os.path.normpath(whole) if self.expands_home or ".." not in Path(whole).parts else whole


def described(id: str, name: str, input: Frame, place: Place, parent: str | None) -> ToolCall:
    call = ToolCall(id, name, KINDS.get(name, "other"), input, parent_id=parent)
    path = as_str(input.get("filePath") or input.get("path"))
    match name:
        case "bash" | "shell":
            cwd = place.locate(as_str(input.get("workdir")))
            return attrs.evolve(call, command=as_str(input.get("command")) or None, cwd=cwd)
        case "webfetch" | "websearch":
            return attrs.evolve(call, url=as_str(input.get("url")) or None, uses_network=True)
        case "read" | "list" | "lsp" | "glob" | "grep":
            return attrs.evolve(call, paths=(place.locate(path),))
        case "write" | "edit" if path:
            changes = [_change(name, place.locate(path), input, place.folder)]
        case "patch" | "apply_patch":
            changes = list(_patched(as_str(input.get("patchText")), place))
        case _:
            return call
    return attrs.evolve(call, paths=tuple(dict.fromkeys(change.path for change in changes)), changes=tuple(changes))


def _change(name: str, path: str, input: Frame, folder: Path) -> FileChange:
    old, new = as_str(input.get("oldString")), as_str(input.get("content" if name == "write" else "newString"))
    if name == "write" or not old:
        return change_by_writing(folder, path, new)
    return change_by_replacing(folder, path, [(old, new)], everywhere=input.get("replaceAll") is True)


def _patched(text: str, place: Place) -> Iterator[FileChange]:
    _, *parts = _FILE_HEADER.split(text.replace("\r\n", "\n"))
    for verb, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        path = place.locate(name.strip())
        if verb != "Update":
            yield change_by_writing(place.folder, path, _side(body, "+") if verb == "Add" else None)
            continue
        hunks = [(_side(hunk, "- "), _side(hunk, "+ ")) for hunk in re.split(r"(?m)^@@.*$", body)]
        yield change_by_replacing(place.folder, path, [hunk for hunk in hunks if any(hunk)])
        if move := _MOVE.search(body):
            yield FileChange(place.locate(move[1].strip()))


def _side(hunk: str, marks: str) -> str:
    return "".join(f"{line[1:]}\n" for line in hunk.split("\n") if line and line[0] in marks)
