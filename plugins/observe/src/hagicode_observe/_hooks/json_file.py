"""Edits JSON in place, so that its layout and comments stay."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from hagicode_observe._hooks.table import HookTable, KeyPath

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|(//[^\r\n]*|/\*.*?\*/)', re.DOTALL)
_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    """A member or an element, by its offsets."""

    key: str | int
    start: int
    value: int
    end: int


def _without_comments(text: str) -> str:
    """Of the same length, so that offsets and line numbers hold."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(r"\S", " ", found[0]) if found[1] else found[0], text)


def _skip(code: str, offset: int) -> int:
    found = _SEPARATORS.match(code, offset)
    return found.end() if found else offset


def _items(code: str, opening: int) -> tuple[list[_Item], int]:
    """The items of the object or array at `opening`, and the offset of its closing bracket."""
    items: list[_Item] = []
    end = opening + 1
    while code[start := _skip(code, end)] not in "]}":
        key, value = len(items), start
        if code[opening] == "{":
            key, after_key = _DECODER.raw_decode(code, start)
            value = _skip(code, after_key)
        end = _DECODER.raw_decode(code, value)[1]
        items.append(_Item(key, start, value, end))
    return items, start


def _find(code: str, path: KeyPath) -> int:
    offset = _skip(code, 0)
    for key in path:
        offset = {item.key: item.value for item in _items(code, offset)[0]}[key]
    return offset


def _margin(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip())]


class JsonHooks(HookTable):
    def __init__(self, events: Sequence[str], command: str, name: str | None = None, *, allows_comments: bool) -> None:
        super().__init__(events, command, name)
        self._allows_comments = allows_comments

    def parse(self, text: str) -> Any:
        code = _without_comments(text) if self._allows_comments else text
        try:
            return json.loads(code) if code.strip() else {}
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None

    def append(self, text: str, event: str) -> str:
        newline = "\r\n" if "\r\n" in text else "\n"
        if not _without_comments(text).strip():
            text += newline * bool(text) + "{}" + newline
        table = self.parse(text).get("hooks")
        if table is None:
            return _insert(text, (), "hooks", {event: [self.group]}, newline)
        if event not in table:
            return _insert(text, ("hooks",), event, [self.group], newline)
        return _insert(text, ("hooks", event), None, self.group, newline)

    def delete(self, text: str, path: KeyPath) -> str:
        code = _without_comments(text)
        items, closing = _items(code, opening := _find(code, path[:-1]))
        item = {item.key: item for item in items}[path[-1]]
        start = len(text[: item.start].rstrip())
        comments = [found[1] for found in _STRING_OR_COMMENT.finditer(text, item.start, item.end) if found[1]]
        newline = "\r\n" if "\r\n" in text else "\n"
        kept = "".join(newline + _margin(text, item.start) + comment for comment in comments)
        # A line comment before the gap must not swallow what follows it.
        if (comments or code[start - 1].isspace()) and not text[item.end :].lstrip(", \t").startswith(newline):
            kept += newline
        if len(items) == 1:
            is_bare = not kept and start == opening + 1 and not text[item.end : closing].strip()
            return text[:start] + kept + text[closing if is_bare else item.end :]
        if item is items[-1]:
            comma = code.rindex(",", 0, item.start)
            return text[:comma] + text[comma + 1 : start] + kept + text[item.end :]
        comma = code.index(",", item.end)
        return text[:start] + kept + text[item.end : comma] + text[comma + 1 :]


def _insert(text: str, path: KeyPath, key: str | None, value: object, newline: str) -> str:
    code = _without_comments(text)
    items, closing = _items(code, opening := _find(code, path))
    step = found[1] if (found := re.search(r'\n([ \t]+)"', code)) else "  "
    name = f"{json.dumps(key)}: " if key else ""
    # After the last item's own comment, before the white space that leads to the bracket.
    place = len(text[:closing].rstrip())
    if items and "\n" not in text[opening:closing]:
        addition = f" {name}{json.dumps(value)}"
    else:
        margin = _margin(text, items[-1].start) if items else _margin(text, opening) + step
        addition = f"\n{name}{json.dumps(value, indent=step)}".replace("\n", newline + margin)
        if not items and "\n" not in text[place:closing]:
            addition += newline + _margin(text, opening)
    if not items:
        return text[:place] + addition + text[place:]
    return f"{text[: items[-1].end]},{text[items[-1].end : place]}{addition}{text[place:]}"
