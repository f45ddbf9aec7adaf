"""The white space that tags take: all of it beside a `~`, and the line of a tag that stands alone."""

import re

from hagicode_prompts._handlebars.tags import Tag, Text

Mark = tuple[int, Tag]

_REST_OF_LINE = re.compile(r"[ \t]*\r?\n?")


def trim_tag(pieces: list[Text | Tag], tag: Tag, before: int, after: int) -> None:
    if tag.trims_left:
        _trim_end(pieces, before)
    if tag.trims_right:
        _trim_start(pieces, after)
    if tag.kind != "value" and _ends_in_a_new_line(pieces, before) and _starts_blank(pieces, after):
        _drop_first_line(pieces, after)
        if text := _text_at(pieces, before):
            kept = text.text.rstrip(" \t")
            text.text, tag.indent = kept, text.text[len(kept) :]


def trim_block(pieces: list[Text | Tag], marks: list[Mark]) -> None:
    """`marks` are the block's own tags, from its opening to its end."""
    befores, afters = [index - 1 for index, _ in marks], [index + 1 for index, _ in marks]
    if marks[0][1].kind == "inverted" and len(marks) == 3:  # Handlebars.js swaps the branches first.
        befores[1:], afters[:2] = befores[:0:-1], afters[1::-1]
    is_chain = marks[1][1].kind == "else" and marks[1][1].call is not None
    for (_, tag), before, after in zip(marks[:-1] if is_chain else marks, befores, afters, strict=False):
        trim_tag(pieces, tag, before, after)
    if is_chain:
        _trim_end_of_chain(pieces, marks)


def _trim_end_of_chain(pieces: list[Text | Tag], marks: list[Mark]) -> None:
    """After an `else if`, Handlebars.js judges the end tag by that first branch, and keeps the tag's indent.

    It also applies a `~` to the ends of other branches than the one before it.
    """
    ends = [index - 1 for index, _ in marks[2:]]
    index, end = marks[-1]
    if end.trims_right:
        _trim_start(pieces, index + 1)
    if _ends_in_a_new_line(pieces, ends[0]) and _starts_blank(pieces, index + 1):
        _drop_first_line(pieces, index + 1)
    for branch_end in ends[:2] if end.trims_left else ():
        _trim_end(pieces, branch_end)
    for number, (_, tag) in enumerate(marks[2:-1], 2):
        if tag.call and tag.trims_left:
            _trim_end(pieces, ends[min(number, len(ends) - 1)])


def _text_at(pieces: list[Text | Tag], index: int) -> Text | None:
    return piece if 0 <= index < len(pieces) and isinstance(piece := pieces[index], Text) else None


def _trim_end(pieces: list[Text | Tag], index: int) -> None:
    if text := _text_at(pieces, index):
        text.text = text.text.rstrip()


def _trim_start(pieces: list[Text | Tag], index: int) -> None:
    if text := _text_at(pieces, index):
        text.text = text.text.lstrip()


def _drop_first_line(pieces: list[Text | Tag], index: int) -> None:
    if text := _text_at(pieces, index):
        text.text = _REST_OF_LINE.sub("", text.text, count=1)


def _ends_in_a_new_line(pieces: list[Text | Tag], index: int) -> bool:
    if not (text := _text_at(pieces, index)):
        return index < 0
    _, newline, indent = text.source.rpartition("\n")
    return not indent.strip() and bool(newline or index == 0)


def _starts_blank(pieces: list[Text | Tag], index: int) -> bool:
    if not (text := _text_at(pieces, index)):
        return index == len(pieces)
    rest, newline, _ = text.source.partition("\n")
    return not rest.strip() and bool(newline or index == len(pieces) - 1)
