"""Mustache, through pystache."""

import re
from collections.abc import Callable
from typing import Any

import pystache  # type: ignore[import-untyped]
from pystache.parser import ParsingError  # type: ignore[import-untyped]

from hagicode_prompts._data import as_text
from hagicode_prompts._handlebars.helpers import BLOCKS, HELPERS

_TAG = re.compile(r"\{\{+\s*(?P<body>.*?)(?P<end>\}\}|\Z)", re.DOTALL)
_BLANKS = re.compile(r"[ \t]+(?=\n|\Z)")


def compile_mustache(template: str) -> Callable[[dict[str, Any]], str]:
    """Raises `ValueError` for bad syntax."""
    _refuse_silent_mistakes(template)
    try:
        parsed = pystache.parse(_without_trailing_blanks(template), raise_on_mismatch=True)
    except ParsingError as error:
        raise ValueError(str(error)) from None
    except IndexError:
        raise ValueError("a change of delimiters needs two of them") from None

    def render(data: dict[str, Any]) -> str:
        # Without `partials`, pystache would read them from the working directory.
        renderer = pystache.Renderer(escape=str, partials={}, missing_tags="ignore")
        renderer.str_coerce = as_text
        return str(renderer.render(parsed, data))

    return render


def _without_trailing_blanks(template: str) -> str:
    """pystache keeps the line of a tag that stands alone, if a blank follows the tag."""
    opening, closing, kept, position = "{{", "}}", [], 0
    while 0 <= (start := template.find(opening, position)) < (last := template.find(closing, start + len(opening))):
        end, body = last + len(closing), template[start + len(opening) : last].strip()
        kept.append(template[position:end])
        starts_a_line = not template[template.rfind("\n", 0, start) + 1 : start].strip(" \t")
        blanks = _BLANKS.match(template, end)
        position = blanks.end() if blanks and starts_a_line and body.startswith(tuple("#^/!=")) else end
        if body.startswith("=") and len(delimiters := body[1:-1].split()) == 2:
            opening, closing = delimiters
    return "".join(kept) + template[position:]


def _refuse_silent_mistakes(template: str) -> None:
    """pystache takes each of these without a word, and renders the wrong text."""
    for tag in _TAG.finditer(template):
        body = tag["body"]
        first, *arguments = body.lstrip("#^").split() or [""]
        if body.startswith("="):
            return  # From here on, braces are text.
        if not tag["end"] or ("{{" in body and not body.startswith("!")):
            problem = "a tag is not closed"
        elif body.startswith(">"):
            problem = "partials are not supported"
        elif first == "else" or (arguments and first in (*HELPERS, *BLOCKS)):
            problem = f"`{first}` is Handlebars, which needs the extension .hbs"
        else:
            continue
        line = template.count("\n", 0, tag.start()) + 1
        raise ValueError(f"line {line}: {problem}")
