"""Handlebars, through dotpromptz-handlebars, with its gaps closed on the parsed template."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from dotpromptz_handlebars import Block, InlinePartial, Mustache, Node, Partial, PartialBlock

# The package exports its node types but not the parser that makes them; hence the upper bound on its version.
from dotpromptz_handlebars._render import compile_template, render_program

from hagicode_prompts._helpers import HELPERS, LENGTH

_BLOCKS = ("if", "unless", "each", "with")
_ARGUMENT_PART = re.compile(r""""[^"]*"|'[^']*'|\(\s*(?P<helper>[^\s()]+)|(?P<sized>[^\s()=]+)\.length(?![^\s)])""")


def compile_handlebars(template: str) -> Callable[[dict[str, Any]], str]:
    """Raises `ValueError` for bad syntax, an unknown helper or an unknown partial."""
    try:
        program = compile_template(template)
    except IndexError:
        raise ValueError("a tag has no name") from None
    _prepare(program, frozenset())
    return functools.partial(
        render_program, program, data=None, helpers=HELPERS, partials={}, escape_html=False, strict=False
    )


def _prepare(nodes: list[Node], partials: frozenset[str]) -> None:
    partials |= {node.name for node in nodes if isinstance(node, InlinePartial)}
    for node in nodes:
        match node:
            case Mustache():
                _prepare_call(node.call, ())
            case Block():
                _prepare_call(node.call, _BLOCKS)
                _prepare(node.body, partials)
                _prepare(node.inverse, partials)
            case InlinePartial() | PartialBlock():
                _prepare(node.body, partials)
            case Partial() if node.name not in partials and not node.name.startswith(("(", "@")):
                raise ValueError(f"there is no inline partial {node.name!r}")


def _prepare_call(call: dict[str, Any], blocks: Iterable[str]) -> None:
    name = call["name"]
    if call["args"] or call["hash"]:
        if name not in blocks:
            _require_helper(name)
        call["args"] = [_ARGUMENT_PART.sub(_prepare_part, argument) for argument in call["args"]]
    elif name in blocks:
        raise ValueError(f"#{name} needs an argument")
    elif name in HELPERS:
        call["name"] = f"[{name}]"  # A bare {{log}} or {{json}} is the caller's field.
    elif name.endswith(".length"):
        call.update(name=LENGTH, args=[name.removesuffix(".length")])


def _prepare_part(match: re.Match[str]) -> str:
    if match["helper"]:
        _require_helper(match["helper"])
    return f"({LENGTH} {match['sized']})" if match["sized"] else match[0]


def _require_helper(name: str) -> None:
    if name not in HELPERS:
        raise ValueError(f"there is no helper {name!r}")
