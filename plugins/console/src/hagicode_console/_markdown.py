"""An agent's speech as Markdown for a terminal. It may be styled, but none of it may be hidden."""

import itertools
import re
import time
from collections import Counter

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown
from rich.segment import Segment
from rich.text import Text

# With these, an address, a tag or a definition would vanish, and `&#x202e;` would become a control character.
_SHOWN_AS_WRITTEN = ["link", "image", "autolink", "reference", "html_block", "html_inline", "entity"]
_PARSER = MarkdownIt().enable(["strikethrough", "table"]).disable(_SHOWN_AS_WRITTEN)
_LANGUAGE = re.compile(r"^([\s>]*(?:```+|~~~+)) ?[\w+#-]{1,12}$", re.MULTILINE)
_LONGEST_STYLED = 50_000
_MOST_STYLED_LINES = 1000  # Styling holds up the event loop, and with it Ctrl-C.
_LONGEST_STYLED_PREVIEW = 4000
_PREVIEW_LINES = 12
_SECONDS_BETWEEN_PARSES = 0.1


def _characters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, text))


def _styled(source: str, console: Console) -> list[Text] | None:
    """`None` if something would be lost, such as a cell that is too wide, or one too many in its row."""
    markdown = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    markdown.parsed = _PARSER.parse(source)
    for token in markdown.parsed:
        for child in token.children or ():
            child.type = "hardbreak" if child.type == "softbreak" else child.type  # Agents mean their line breaks.
    lines = [
        Text.assemble(*[(segment.text, segment.style or "") for segment in Segment.simplify(line)])
        for line in console.render_lines(markdown, pad=False)
    ]
    for line in lines:
        line.rstrip()
    filled = [number for number, line in enumerate(lines) if line]
    is_lossy = _characters(_LANGUAGE.sub(r"\1", source)) - _characters("".join(line.plain for line in lines))
    return None if is_lossy or not filled else lines[filled[0] : filled[-1] + 1]


def _blocks(source: str) -> list[str]:
    """Joined, they are `source`."""
    lines = re.split(r"(?<=\n)", source)
    starts = [token.map[0] for token in _PARSER.parse(source) if token.map and not token.level]
    return ["".join(lines[start:end]) for start, end in itertools.pairwise([0, *starts[1:], len(lines)])]


def _rendered(source: str, console: Console, longest_styled: int) -> Text:
    """Block by block, so that the result does not depend on how the text arrived."""
    if len(source) > longest_styled or source.count("\n") > _MOST_STYLED_LINES:
        return Text(source.strip("\n"))
    shown = [Text("\n").join(_styled(block, console) or [Text(block.strip("\n"))]) for block in _blocks(source)]
    return Text("\n\n").join(shown)


class MarkdownStream:
    """Takes printable text in pieces, and gives whole blocks. As a renderable, it previews the block that is open."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._open = ""
        self._follows_a_block = False
        self._parsed_at = 0.0

    def add(self, text: str) -> Text | None:
        self._open += text
        if len(self._open) > _LONGEST_STYLED:
            return self._take(self._open.rfind("\n") + 1 or len(self._open))
        if "\n" not in text or time.monotonic() - self._parsed_at < _SECONDS_BETWEEN_PARSES:
            return None
        # An unfinished line may yet turn into another kind of block.
        *whole, _ = _blocks(self._open[: self._open.rindex("\n") + 1])
        shown = self._take(sum(map(len, whole)))
        self._parsed_at = time.monotonic()
        return shown

    def finish(self) -> Text | None:
        rest = self._take(len(self._open))
        self._follows_a_block = False
        return rest

    def _take(self, length: int) -> Text | None:
        source, self._open = self._open[:length], self._open[length:]
        if not source.strip():
            return None
        gap, self._follows_a_block = "\n" * self._follows_a_block, True
        return Text(gap) + _rendered(source, self._console, _LONGEST_STYLED)

    def preview(self, console: Console) -> list[Text]:
        if (source := self._open[-_LONGEST_STYLED_PREVIEW - 1 :]).strip():
            text = Text("\n" * self._follows_a_block) + _rendered(source, console, _LONGEST_STYLED_PREVIEW)
            # What has scrolled off the screen could not be erased.
            room = max(min(_PREVIEW_LINES, console.height - 3), 1)
            return text.wrap(console, console.width, overflow="fold")[-room:]
        return []

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return self.preview(console)
