"""Mistakes that need no data to be found."""

from collections.abc import Collection, Iterator

from hagicode_prompts._handlebars.calls import Call, Literal
from hagicode_prompts._handlebars.helpers import BLOCKS, HELPERS
from hagicode_prompts._handlebars.tags import Tag, Text


def check(pieces: list[Text | Tag]) -> None:
    calls = [(piece, piece.call) for piece in pieces if isinstance(piece, Tag) and piece.call and piece.kind != "end"]
    partials = {argument.text for tag, call in calls if tag.kind == "inline" for argument in call.arguments}
    for tag, call in calls:
        for mistake in (*_in_tag(tag, call, partials), *_in_arguments(call)):
            raise ValueError(f"line {tag.line}: {mistake}")


def _in_tag(tag: Tag, call: Call, partials: Collection[str]) -> Iterator[str]:
    if tag.kind == "inline":
        if call.text != "inline":
            yield f"the decorator `{call.text}` is not supported"
        if [type(argument) for argument in call.arguments] != [Literal]:
            yield "an inline partial needs its name, in quotes"
    elif tag.kind in ("partial", "partial block"):
        if len(call.arguments) > 1:
            yield f"the partial {call.text!r} takes one context at most"
        if isinstance(call.head, Call):
            yield from _in_brackets(call.head)
        elif tag.kind == "partial" and call.text not in (*partials, "@partial-block"):
            yield f"there is no inline partial {call.text!r}"
    elif isinstance(call.head, Call):
        yield "a tag cannot start with a bracket"
    elif tag.kind != "value" and call.text in BLOCKS:
        if len(call.arguments) != 1:
            yield f"#{call.text} needs an argument, and takes only one"
    elif not call.is_bare and call.text not in HELPERS:
        yield f"there is no helper {call.text!r}"


def _in_arguments(call: Call) -> Iterator[str]:
    for argument in (*call.arguments, *call.keywords.values()):
        if isinstance(argument, Call):
            yield from _in_brackets(argument)


def _in_brackets(call: Call) -> Iterator[str]:
    if call.text not in HELPERS:
        yield f"there is no helper {call.text!r}"
    yield from _in_arguments(call)
