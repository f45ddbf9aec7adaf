"""A template as a flat row of text and tags."""

import re
from collections.abc import Iterator
from typing import Literal

import attrs

from hagicode_prompts._handlebars.calls import BRACKETS, STRING, Call, parse_call

Kind = Literal["value", "comment", "block", "inverted", "else", "end", "partial", "partial block", "inline"]

_KINDS: dict[str, Kind] = {
    "": "value",
    "&": "value",
    "{": "value",
    "#": "block",
    "^": "inverted",
    "else": "else",
    "/": "end",
    ">": "partial",
    "#>": "partial block",
    "#*": "inline",
}
_START = re.compile(r"(\\{0,2})\{\{")
_COMMENT = re.compile(r"\{\{(?P<left>~?)!(?:(?=--).*?--|(?!--).*?)(?P<right>~?)}}", re.DOTALL)
_TAG = re.compile(
    rf"""\{{\{{(?P<left>~?)\s*+(?P<sign>(?P<triple>\{{)|\#[>*]?|[&^/>*]|else(?![^\s~}}])|)
    (?P<body>(?:{STRING}|{BRACKETS}|[^"'\[{{}}~])*+)(?(triple)}})(?P<right>~?)}}}}""",
    re.VERBOSE,
)
_RAW = re.compile(r"\{\{\{\{(?:(?P<end>/)|\s*)(?P<body>[^{}]*)}}}}")


@attrs.define
class Text:
    """`text` is what is left of `source` once the tags beside it have taken their white space."""

    source: str
    text: str = attrs.Factory(lambda self: self.source, takes_self=True)


@attrs.define
class Tag:
    kind: Kind
    call: Call | None
    line: int
    trims_left: bool = False
    trims_right: bool = False
    indent: str = ""


def scan(template: str) -> Iterator[Text | Tag]:
    text_start = position = counted = 0
    line = 1
    while start := _START.search(template, position):
        backslashes, opening = len(start[1]), start.end(1)
        if text := template[text_start : opening - bool(backslashes)]:
            yield Text(text)
        line, counted = line + template.count("\n", counted, opening), opening
        if backslashes == 1:
            text_start, position = opening, start.end()
            continue
        try:
            pieces, position = _tag_at(template, opening, line)
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
        yield from pieces
        text_start = position
    if text := template[text_start:]:
        yield Text(text)


def _tag_at(template: str, position: int, line: int) -> tuple[list[Text | Tag], int]:
    if raw := _RAW.match(template, position):
        return _raw_block(template, raw, line)
    if comment := _COMMENT.match(template, position):
        return [Tag("comment", None, line, bool(comment["left"]), bool(comment["right"]))], comment.end()
    if not (tag := _TAG.match(template, position)) or tag["body"].startswith("!"):
        raise ValueError("a tag is not closed")
    if tag["sign"] == "*":
        raise ValueError("decorators are not supported")
    if tag["sign"] in ("^", "else") and not tag["body"].strip():
        return [Tag("else", None, line, bool(tag["left"]), bool(tag["right"]))], tag.end()
    return [Tag(_KINDS[tag["sign"]], parse_call(tag["body"]), line, bool(tag["left"]), bool(tag["right"]))], tag.end()


def _raw_block(template: str, opening: re.Match[str], line: int) -> tuple[list[Text | Tag], int]:
    if opening["end"]:
        raise ValueError("a raw block ends that was not opened")
    depth = 1
    for mark in _RAW.finditer(template, opening.end()):
        depth += -1 if mark["end"] else 1
        if not depth:
            first, last = Tag("block", parse_call(opening["body"]), line), Tag("end", parse_call(mark["body"]), line)
            if first.call == last.call == parse_call("raw"):
                first, last = Tag("comment", None, line), Tag("comment", None, line)
            return [first, Text(template[opening.end() : mark.start()]), last], mark.end()
    raise ValueError("a raw block is not closed")
