"""What a turn changed on disk: `run --diff`, and a chat's `/diff`, `/undo` and `/redo`."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import anyio.to_thread
from rich.console import Console
from rich.text import Text

from hagicode import FileChange, HagicodeError, Result
from hagicode.plugin import find_entry_points
from hagicode_console._host import Host, plain_console
from hagicode_console._intents import diff_lines
from hagicode_console._text import exact, printable
from hagicode_console._view import View

_OPTION = "track_changes"


def tracked_by_default(options: Mapping[str, Any]) -> dict[str, Any]:
    is_installed = any(point.name == _OPTION for point in find_entry_points("hagicode.options"))
    return {_OPTION: True, **options} if is_installed and sys.platform != "win32" else dict(options)


def show_diff(host: Host, changes: Iterable[FileChange], console: Console | None = None) -> None:
    """On stdout, unless `console` is given."""
    page = console or plain_console(host.output.stdout)
    for change in changes:
        if change.diff is None:
            page.print(Text(f"No diff of {exact(change.path)}: it is binary, large or unreadable.", "bold"))
        elif page.is_terminal:
            page.print(Text("\n").join(line[4:] for line in diff_lines(change.diff)))
        else:  # Tabs and CRLF stay, so that it applies as a patch.
            page.file.write("\r\n".join(map(printable, change.diff.split("\r\n"))))


class ChangeHistory:
    """The turns of a chat that changed files, or may have, and the undos since the last of them."""

    def __init__(self, host: Host, view: View, options: Mapping[str, Any]) -> None:
        self._host, self._view, self._is_on = host, view, bool(options.get(_OPTION))
        self._done: list[Result] = []
        self._undone: list[Result] = []
        self._was_idle = False

    def add(self, result: Result) -> None:
        self._was_idle = result.changes == ()
        if self._is_on and not self._was_idle:
            self._done.append(result)
            self._undone.clear()

    async def obey(self, name: str) -> bool:
        """Whether it did not fail."""
        source, target = (self._undone, self._done) if name == "/redo" else (self._done, self._undone)
        if sys.platform == "win32":
            return self._refuse(f"{name} needs a POSIX system, which Windows is not.")
        if not self._is_on:
            return self._refuse(f"{name} needs the package hagicode-changes, and its option {_OPTION}.")
        if not source:
            self._view.line("There is no undo to take back." if name == "/redo" else "No turn's changes are in place.")
            return True
        if source[-1].changes is None:
            if name == "/undo":
                source.pop()
            return self._refuse("What the last turn changed is not known." + " /undo now skips it." * (name == "/undo"))
        if name != "/diff":
            return await self._reverse(source, target)
        if self._was_idle:
            self._view.line(("The last turn changed no file. This is from an earlier one.", "dim"))
        show_diff(self._host, source[-1].changes)
        return True

    async def _reverse(self, source: list[Result], target: list[Result]) -> bool:
        from hagicode_changes import undo  # noqa: PLC0415  (optional)

        try:
            target.append(await anyio.to_thread.run_sync(undo, source[-1]))
        except HagicodeError as error:
            return self._refuse(str(error))
        source.pop()
        for change in target[-1].changes or ():
            self._view.line(("Put back ", "green"), exact(change.path))
        return True

    def _refuse(self, reason: str) -> bool:
        self._view.line(("Error: ", "bold red"), exact(reason))
        return False
