"""Renders terminal output.

pyte keeps the cells, but its own parser crashes on, or prints, sequences that all four CLIs send.
"""

import collections
import copy
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

import attrs
import pyte
from wcwidth import wcwidth

from hagicode_observe._escapes import Scanner

_SCROLLBACK_ROWS = 2000
_NUMBERS = re.compile(r"(\??)((?:\d{0,5};){0,16}\d{0,5})")

_CONTROLS = {"\b": "backspace", "\t": "tab", "\r": "carriage_return", **dict.fromkeys("\n\v\f", "linefeed")}
_ESCAPES = {"7": "save_cursor", "8": "restore_cursor", "D": "index", "M": "reverse_index", "c": "reset"}
_COUNTED = {
    "@": "insert_characters",
    "A": "cursor_up",
    "B": "cursor_down",
    "C": "cursor_forward",
    "D": "cursor_back",
    "E": "cursor_down1",
    "F": "cursor_up1",
    "G": "cursor_to_column",
    "L": "insert_lines",
    "M": "delete_lines",
    "P": "delete_characters",
    "X": "erase_characters",
    "`": "cursor_to_column",
    "d": "cursor_to_line",
}
_APPLICATION_KEYS, _AUTOWRAP, _ALTERNATE_SCREEN, _BRACKETED_PASTE = 1, 7, 1049, 2004


@attrs.frozen(kw_only=True)
class Screen:
    """What a terminal shows. `rows` has no trailing blanks; `scrollback` is what has left it at the top."""

    rows: tuple[str, ...]
    scrollback: tuple[str, ...] = ()
    cursor_row: int = 0
    cursor_column: int = 0


@functools.lru_cache(maxsize=4096)
def _takes_no_cell(character: str) -> bool:
    return wcwidth(character) < 1


class _Cells(pyte.Screen):
    def __init__(self, columns: int, rows: int) -> None:
        self.scrollback: collections.deque[str] = collections.deque(maxlen=_SCROLLBACK_ROWS)
        self.main: tuple[dict[int, Any], Any] | None = None  # Put aside while the alternate screen shows.
        super().__init__(columns, rows)

    def row(self, number: int) -> str:
        cells = self.buffer[number]
        return "".join([cells[column].data for column in range(max(cells, default=-1) + 1)]).rstrip()

    def draw(self, data: str) -> None:
        if data.isascii():
            return super().draw(data)
        # pyte drops all that follows a character such as the U+FE0F of an emoji.
        for joins, characters in itertools.groupby(data, _takes_no_cell):
            if not joins:
                super().draw("".join(characters))
            elif self.cursor.x:
                cells, column = self.buffer[self.cursor.y], self.cursor.x - 1
                marks = "".join(characters)
                cells[column] = cells[column]._replace(data=(cells[column].data + marks)[:16])
                # Programs disagree on whether U+FE0F widens an emoji: they skip the next cell, or write into it.
                if "\ufe0f" in marks and self.cursor.x < self.columns and not cells[self.cursor.x].data.strip():
                    cells[self.cursor.x] = self.default_char._replace(data="")

    def index(self) -> None:
        top, bottom = self.margins or (0, self.lines - 1)
        if self.main is None and top == 0 and self.cursor.y == bottom:
            self.scrollback.append(self.row(0))
        super().index()

    def scroll(self, count: int, *, up: bool) -> None:
        row, (top, bottom) = self.cursor.y, self.margins or (0, self.lines - 1)
        self.cursor.y = bottom if up else top
        for _ in range(min(count or 1, self.lines)):
            self.index() if up else self.reverse_index()
        self.cursor.y = row

    def show_alternate(self, wanted: bool) -> None:
        if wanted and self.main is None:
            self.main = dict(self.buffer), copy.copy(self.cursor)
            self.buffer.clear()
        elif not wanted and self.main is not None:
            self.buffer.clear()
            self.buffer.update(self.main[0])
            self.cursor, self.main = self.main[1], None
            self.ensure_hbounds()
            self.ensure_vbounds()


class Emulator:
    def __init__(self, columns: int, rows: int) -> None:
        self._scanner = Scanner()
        self._cells = _Cells(columns, rows)
        self._modes: set[int] = set()

    @property
    def takes_pastes(self) -> bool:
        return _BRACKETED_PASTE in self._modes

    @property
    def takes_application_keys(self) -> bool:
        return _APPLICATION_KEYS in self._modes

    def resize(self, columns: int, rows: int) -> None:
        # pyte would drop rows at the top even when there is room at the bottom.
        cells = self._cells
        cells.margins = None
        if (overflow := cells.cursor.y + 1 - rows) > 0:
            cells.scroll(overflow, up=True)
            cells.cursor.y -= overflow
        for number in range(rows, cells.lines):
            cells.buffer.pop(number, None)
        cells.lines = rows
        cells.resize(rows, columns)
        cells.ensure_hbounds()

    def screen(self) -> Screen:
        cells = self._cells
        rows = [cells.row(number) for number in range(cells.lines)]
        while rows and not rows[-1]:
            rows.pop()
        scrollback = () if cells.main else tuple(cells.scrollback)
        return Screen(rows=tuple(rows), scrollback=scrollback, cursor_row=cells.cursor.y, cursor_column=cells.cursor.x)

    def feed(self, data: bytes) -> Iterator[tuple[str, str]]:
        """Draws `data`, and gives what is not drawn: `("osc", body)`, `("bell", "")` and `("reply", to a query)`."""
        for token in self._scanner.scan(data):
            match token.lastgroup:
                case "text":
                    self._cells.draw(token[0])
                case "command" if token["command"] != "m":  # Colours do not matter here.
                    if reply := self._command(token["command"], token["parameters"]):
                        yield "reply", reply
                case "string" if token["opener"] == "]":
                    yield "osc", token["string"]
                case "control" if token[0] == "\a":
                    yield "bell", ""
                case "control" if token[0] in _CONTROLS:
                    getattr(self._cells, _CONTROLS[token[0]])()
                case "escape" if token["escape"] in _ESCAPES:
                    getattr(self._cells, _ESCAPES[token["escape"]])()

    def _command(self, command: str, parameters: str) -> str | None:
        if not (parsed := _NUMBERS.fullmatch(parameters)):
            return None
        cells, numbers = self._cells, [int(number or 0) for number in parsed[2].split(";")]
        first, second = [*numbers, 0][:2]
        match parsed[1] + command:
            case "?h" | "?l":
                for mode in numbers:
                    self._switch(mode, command == "h")
            case "H" | "f":
                cells.cursor_position(first, second)
            case "J" if first == 3:
                cells.scrollback.clear()
            case "J" if first < 3:
                cells.erase_in_display(first)
            case "K" if first < 3:
                cells.erase_in_line(first)
            case "S" | "T":
                cells.scroll(first, up=command == "S")
            case "r":
                cells.set_margins(first or 1, second or cells.lines)
            case "s":
                cells.save_cursor()
            case "u":
                cells.restore_cursor()
            case "c":
                return "\x1b[?62;22c"
            case "n" if first == 6:
                return f"\x1b[{cells.cursor.y + 1};{min(cells.cursor.x + 1, cells.columns)}R"
            case name if name in _COUNTED:
                getattr(cells, _COUNTED[name])(first or 1)
        return None

    def _switch(self, mode: int, on: bool) -> None:
        (self._modes.add if on else self._modes.discard)(mode)
        if mode == _ALTERNATE_SCREEN:
            self._cells.show_alternate(on)
        elif mode == _AUTOWRAP:
            (self._cells.set_mode if on else self._cells.reset_mode)(mode, private=True)
