"""What an agent wants to do, as lines for a terminal: briefly for a call, and whole for a request."""

import os
from collections.abc import Iterator

from rich.text import Text

from hagicode import FileChange, PermissionRequest, ToolCall
from hagicode_console._inputs import command_in, gist, leaves, without_shell
from hagicode_console._text import exact, one_line

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
# The fields in which the CLIs hold what a diff shows, in lower case and without underscores.
_TEXT_OF_AN_EDIT = {"content", "contents", "filetext", "diff", "patch", "patchtext"} | {
    age + name for age in ("old", "new") for name in ("string", "str", "text")
}


def _short(path: str, folder: str) -> str:
    return path.removeprefix(folder) or path


def _other_folder(intent: ToolCall | PermissionRequest, folder: str) -> str | None:
    return intent.cwd if intent.cwd and os.path.join(intent.cwd, "") != folder else None


def summary(intent: ToolCall | PermissionRequest, folder: str) -> str:
    """`folder` is the session's, with a separator at its end."""
    paths = [] if intent.kind == "search" else [_short(path, folder) for path in intent.paths]
    about = without_shell(intent.command or "") or intent.url or ", ".join(paths) or gist(intent.input, folder)
    cwd = _other_folder(intent, folder)
    return f"(in {_short(cwd, folder)}) {about}" if cwd else about


def diff_lines(diff: str, most: int | None = None) -> list[Text]:
    lines = diff.removesuffix("\n").split("\n")
    header = 2 if diff.startswith("--- ") and lines[1:2] and lines[1].startswith("+++ ") else 0
    if diff.startswith("diff --git "):
        header = next((number for number, line in enumerate(lines) if line.startswith("@@")), len(lines))
    shown = [
        Text(f"    {exact(line)}", "bold" if number < header else _DIFF_STYLES.get(line[:1], ""))
        for number, line in enumerate(lines[:most])
    ]
    return shown + [Text(f"    … and {len(lines) - len(shown):,} more lines", "dim")] * (len(lines) > len(shown))


def request_lines(request: PermissionRequest, folder: str) -> Iterator[Text]:
    """Nothing is cut: what is allowed is what was shown. Of the input, only what would be a repetition is left out."""
    who = "A subagent" if request.parent_id else "The agent"
    server = f" of the MCP server {one_line(request.mcp_server)}" if request.mcp_server else ""
    yield Text.assemble(("? ", "yellow"), f"{who} asks to use ", (one_line(request.tool), "bold"), server)
    for name, text in [*_common_fields(request, folder), *_other_fields(request)]:
        lines = text.removesuffix("\n").split("\n")
        yield Text.assemble((f"    {one_line(name)}: ", "dim"), exact(lines[0]) if len(lines) == 1 else "")
        for line in lines if len(lines) > 1 else ():
            yield Text(
                f"      {exact(line)}", _DIFF_STYLES.get(line[:1], "") if name.endswith(("diff", "patch")) else ""
            )
    for change in request.changes:
        yield from diff_lines(change.diff) if change.diff else ()
    for remark in _remarks(request, folder):
        yield Text(f"    {exact(remark)}", "yellow")


def _common_fields(request: PermissionRequest, folder: str) -> list[tuple[str, str]]:
    fields = [("command", request.command), ("cwd", _other_folder(request, folder)), ("url", request.url)]
    start = os.path.join(request.cwd or folder, "")
    fields += [("path", _short(path, start)) for path in request.paths]
    return [(name, text) for name, text in fields if text]


def _has_hunks(change: FileChange) -> bool:
    return "\n@@" in f"\n{change.diff}"


def _other_fields(request: PermissionRequest) -> Iterator[tuple[str, str]]:
    diffed = {change.path for change in request.changes if _has_hunks(change)}
    is_all_diffed = bool(diffed) and diffed >= {*request.paths, *(change.path for change in request.changes)}
    repeated = {"command": {request.command}, "cmd": {request.command}, "url": {request.url}, "cwd": {request.cwd}}
    for name, text in leaves(request.input):
        key = name.rpartition(".")[2].lower().replace("_", "")
        is_repeated = (
            text in repeated.get(key, ())
            or (key.endswith("path") and text in request.paths)
            or (
                name in ("command", "cmd")
                and request.command
                and command_in({name: request.input[name]}) == request.command
            )
            or (is_all_diffed and key in _TEXT_OF_AN_EDIT)
        )
        if not is_repeated:
            yield name, text


def _remarks(request: PermissionRequest, folder: str) -> Iterator[str]:
    """What the fields alone would not tell."""
    diffs = {change.path: change.diff for change in request.changes}
    for path in dict.fromkeys([*request.paths, *diffs]):
        if "\0" in path:
            continue
        named = os.path.join(request.cwd or folder, os.path.expanduser(path))
        if (target := os.path.realpath(named)) != os.path.abspath(named):
            yield f"{_short(path, folder)} leads through a link to {target}"
        if not (diff := diffs.get(path)) and request.kind == "edit":
            yield f"There is no diff of {_short(path, folder)}."
        elif diff and diff.startswith("--- /dev/null") and os.path.exists(target):
            yield f"{_short(path, folder)} exists, and the diff leaves out what it holds."
    if request.kind == "edit" and not request.paths:
        yield "The CLI does not name all the files that this changes."
    if request.kind == "execute" and not request.command:
        yield "The CLI does not name the command."
    if request.uses_network and not request.url:
        yield "This reaches the network."
    if request.asked_by == "user":
        yield "A rule in the CLI's own settings asks about this."
