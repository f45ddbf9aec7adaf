"""Shows a turn's events: speech on stdout and progress on stderr."""

import contextlib
import json
import sys
import time
from collections.abc import Iterator
from typing import Literal

from rich.cells import cell_len
from rich.console import Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

import hagicode
from hagicode import Event, FileChange, PermissionRequest, Result, Usage
from hagicode_console._host import Host, plain_console
from hagicode_console._intents import diff_lines, request_lines, summary
from hagicode_console._text import one_line, printable

Mode = Literal["stream", "markdown", "final", "value", "json"]
_Parts = tuple[str | tuple[str, str], ...]

_PLAN_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_STDERR_LINES = 5
_DIFF_LINES = 40
_DIFF_COLUMNS = 400


def warn(message: str) -> None:
    """For the time before there is a view."""
    plain_console(sys.stderr).print(Text(f"! Warning: {one_line(message)}", "yellow"))


def usage_words(usage: Usage) -> list[str]:
    counts = {
        "in": usage.input_tokens,
        "out": usage.output_tokens,
        "from cache": usage.cache_read_tokens or None,
        "to cache": usage.cache_write_tokens or None,
    }
    tokens = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count is not None)
    return [*([f"tokens: {tokens}"] if tokens else []), *([] if usage.cost is None else [f"${usage.cost:.4f}"])]


class View:
    """By `mode`, stdout gets all speech as it comes, only the final answer, only the typed value, or every event.

    "markdown" is all speech too, a block at a time, with a preview of the open block above the spinner.
    """

    def __init__(self, host: Host, mode: Mode = "stream") -> None:
        self.folder = ""
        self.allows_all = False
        self._host, self._mode = host, mode
        self._console, self._stdout = host.console, host.output.stdout
        self._live: Live | None = None
        self._spinner = Spinner("dots", style="cyan")
        self._held: list[Event | _Parts] | None = None
        self._calls: dict[str, str] = {}
        self._requests: dict[str, PermissionRequest] = {}
        self._changes: dict[str, tuple[FileChange, ...]] = {}  # By running call.
        self._shown_whole: set[FileChange] = set()
        self._work: dict[str, str] = {}
        self._speech_is_open = self._ends_in_return = False
        self._started = time.monotonic()
        self._activity: str | None = None
        self._markdown = None
        if mode == "markdown":
            from hagicode_console._markdown import MarkdownStream  # noqa: PLC0415  (slow to import)

            self._page = plain_console(self._stdout)
            self._markdown = MarkdownStream(self._page)

    def begin(self, activity: str) -> None:
        self._started = time.monotonic()
        self._spin(activity)

    def line(self, *parts: str | tuple[str, str]) -> None:
        """One line of progress. The parts are printable text, each with a style or without."""
        self._end_speech()
        self._console.print(Text.assemble(*parts))

    def aside(self, *parts: str | tuple[str, str]) -> None:
        """A line that leaves an open block of Markdown open. It waits while someone types."""
        if self._held is not None:
            self._held.append(parts)
            return
        self._end_plain_speech()
        self._console.print(Text.assemble(*parts))

    def preview(self) -> str:
        """The lines of the open block, which a pause takes off the screen."""
        return "".join(f"{line.plain}\n" for line in self._markdown.preview(self._console)) if self._markdown else ""

    def show_request(self, request: PermissionRequest) -> None:
        self._end_speech()
        lines = list(request_lines(request, self.folder))
        self._console.print(Text("\n").join(lines))
        self._shown_whole.update(request.changes)
        width, height = self._console.size
        rows = sum(-(-cell_len(line.plain.expandtabs()) // width) for line in lines)
        if self._console.is_terminal and rows >= height:
            self.line((f"  This request takes {rows:,} lines. Scroll up to read it from its start.", "bold yellow"))

    def close(self) -> None:
        self._spin(None)
        self._end_speech()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leaves the screen to a question. What happens meanwhile is shown afterwards."""
        activity = self._activity
        self._spin(None)
        self._end_plain_speech()
        held: list[Event | _Parts] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
            self._spin(activity)
            for item in held:
                if isinstance(item, Event):
                    self._show(item)
                else:
                    self.aside(*item)

    def show(self, event: Event) -> None:
        if self._mode == "json":
            self._stdout.write(f"{hagicode.event_to_json(event)}\n")
        if self._held is None:
            self._show(event)
        else:
            self._held.append(event)

    def _show(self, event: Event) -> None:
        match event:
            case hagicode.TextDelta(text, parent_id=None) if self._mode in ("stream", "markdown"):
                self._speak(text)
            case hagicode.TextDiscarded(text, parent_id=None) if self._mode in ("stream", "markdown"):
                # What has gone to stdout cannot be taken back.
                self.line((f"! The agent starts its reply again. Disregard: {one_line(text, 200)}", "yellow"))
            case PermissionRequest():
                self._requests[event.id] = event
            case hagicode.RequestResolved():
                self._resolved(event)
            case hagicode.TurnEnded(result):
                self.close()
                self._ended(result)
            case _ if self._mode != "json":
                self._progress(event)

    def _progress(self, event: Event) -> None:
        indent = "  " if event.parent_id else ""
        width = max(self._console.width - 8, 40) if self._console.is_terminal else 200
        match event:
            case hagicode.ThoughtDelta() if not self._speech_is_open:
                return self._spin("Thinking")
            case hagicode.ToolCall():
                self._calls[event.id] = name = one_line(event.name, 60)
                self._changes[event.id] = event.changes
                about = one_line(summary(event, self.folder), max(width - len(name), 20))
                self.line((f"{indent}● ", "cyan"), (name, "bold"), f" {about}".rstrip())
            case hagicode.ToolResult():
                # Not with the call, since a request may follow that shows the same.
                self._show_changes(self._changes.pop(event.id, ()))
                name = self._calls.pop(event.id, "")
                last = event.output.rstrip().rpartition("\n")[2].removeprefix(self.folder)
                label = f"{name}: " if self._calls else ""
                mark = ("✗ ", "red") if event.is_error else ("✓ ", "green")
                self.line(f"{indent}  ", mark, (label + (one_line(last, width) or "no output"), "dim"))
            case hagicode.PlanUpdate(steps):
                for step in steps:
                    self.line((f"{indent}  {_PLAN_MARKS.get(step.status, '[ ]')} {one_line(step.text, width)}", "dim"))
            case hagicode.WorkSnapshot(items):
                for item in items:
                    if self._work.get(item.id) != item.status:
                        self._work[item.id] = item.status
                        self.line((f"○ Background {item.kind} {item.status}: {one_line(item.title, width)}", "dim"))
            case hagicode.Notice(kind, message):
                self.line((f"{indent}! {kind.capitalize()}: {one_line(message, 1000)}", "yellow"))
            case _:
                return
        self._spin_for_calls()

    def _show_changes(self, changes: tuple[FileChange, ...]) -> None:
        for change in changes:
            if change.diff and change not in self._shown_whole:
                self._end_speech()
                lines = diff_lines(change.diff, _DIFF_LINES)
                for line in lines:
                    line.truncate(_DIFF_COLUMNS, overflow="ellipsis")
                self._console.print(Text("\n").join(lines))
        self._shown_whole.difference_update(changes)

    def _resolved(self, event: hagicode.RequestResolved) -> None:
        request = self._requests.pop(event.id, None)
        if event.outcome == "timed_out":
            self.line(("  No answer came in time, so the answer is no.", "yellow"))
        elif event.outcome == "declined" and not self._host.has_terminal:
            remedy = "Run this in a terminal, or put the answer in the prompt."
            self.line((f"  Declined a question: there is no terminal to ask on. {remedy}", "yellow"))
        elif request is not None:
            self._decided(request, event)
        self._spin_for_calls()

    def _decided(self, request: PermissionRequest, event: hagicode.RequestResolved) -> None:
        tool, reason = one_line(request.tool, 60), one_line(event.reason, 200)
        if request.tool_call_id in self._changes:
            self._changes[request.tool_call_id] = request.changes or self._changes[request.tool_call_id]
        elif self._mode != "json":
            self._show_changes(request.changes)
        if request.tool_call_id not in self._calls or len(self._calls) > 1:  # The line above may be another call's.
            tool = f"{tool} {one_line(summary(request, self.folder), 100)}".rstrip()
        match event.outcome, event.decided_by:
            case "allowed", "plugin" | "permissions" if self._mode != "json":
                self.line((f"  Allowed {tool} by {reason or 'a plugin'}", "dim"))
            case "allowed", "handler" if reason:
                self.line((f"  Allowed {tool} by {reason}", "dim"))
            case "denied", "plugin":
                self.line((f"  Denied {tool} by {reason or 'a plugin'}", "yellow"))
            case "denied", "default" if not self._host.has_terminal:
                remedy = (
                    "Allow it with --allow RULE, --permissions edits (file edits) or --permissions allow (everything)."
                )
                if self.allows_all:
                    remedy = "A rule asks about it, or may fit it."
                self.line((f"  Denied {tool}: there is no terminal to ask on. {remedy}", "yellow"))
            case "denied", "default":
                self.line((f"  Denied {tool}. {reason}", "yellow"))
            case "denied" | "withdrawn", "cli":
                self.line((f"  {event.outcome.capitalize()} by the CLI: {tool}", "yellow"))

    def _ended(self, result: Result) -> None:
        if self._mode in ("final", "value") and result.status == "completed":
            self._speak(result.text if self._mode == "final" else json.dumps(result.output))
            self._end_speech()
        if self._mode != "json" and result.status == "completed":
            session = [f"session {one_line(result.session_id)}"] if result.session_id else []
            words = [f"{time.monotonic() - self._started:.1f} s", *usage_words(result.usage), *session]
            self.line(("Done", "green"), (f" in {' · '.join(words)}", "dim"))
        elif self._mode != "json" and (words := usage_words(result.usage)):
            self.line((" · ".join(words), "dim"))
        if result.error is not None:
            if result.error.kind in ("crashed", "protocol"):
                for said in result.error.stderr.splitlines()[-_STDERR_LINES:]:
                    self.line((f"  {one_line(said, 300)}", "dim"))
            self.line(("Error: ", "bold red"), one_line(str(hagicode.TurnFailed(result))))

    def _speak(self, text: str) -> None:
        # A CRLF may be cut in two, and a lone CR is shown escaped.
        text = "\r" * self._ends_in_return + text
        self._ends_in_return = text.endswith("\r")
        text = text.removesuffix("\r")
        if self._markdown is not None:
            self._print_block(self._markdown.add(printable(text)))
            self._spin("Writing")
        elif text:
            self._spin(None)
            self._stdout.write(printable(text))
            self._speech_is_open = not text.endswith("\n")

    def _print_block(self, block: Text | None) -> None:
        if block is not None:
            activity = self._activity
            self._spin(None)
            self._page.print(block)
            self._spin(activity)

    def _end_speech(self) -> None:
        self._ends_in_return = False
        self._end_plain_speech()
        if self._markdown is not None:
            self._print_block(self._markdown.finish())

    def _end_plain_speech(self) -> None:
        if self._speech_is_open:
            self._stdout.write("\n")
        self._speech_is_open = False

    def _spin_for_calls(self) -> None:
        self._spin(f"Running {', '.join(dict.fromkeys(self._calls.values()))}" if self._calls else "Waiting")

    def _spin(self, activity: str | None) -> None:
        self._activity = activity
        if activity is None:
            if self._live is not None:
                self._live.stop()
            self._live = None
        elif self._console.is_interactive and self._mode != "json" and not self._speech_is_open:
            self._spinner.update(text=Text(f"{activity}…", "dim"))
            if self._live is None:
                self._live = Live(
                    self._spinner if self._markdown is None else Group(self._markdown, self._spinner),
                    console=self._console,
                    refresh_per_second=10,
                    transient=True,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._live.start(refresh=True)
