"""Mustache, through pystache."""

import re
from collections.abc import Callable
from typing import Any

import pystache  # type: ignore[import-untyped]
from pystache.parser import ParsingError  # type: ignore[import-untyped]

from hagicode_prompts._data import as_text
from hagicode_prompts._helpers import HELPERS

_TAG = re.compile(r"\{\{+\s*(?P<body>.*?)(?P<end>\}\}|\Z)", re.DOTALL)


def compile_mustache(template: str) -> Callable[[dict[str, Any]], str]:
    """Raises `ValueError` for bad syntax."""
    _refuse_silent_mistakes(template)
    try:
        parsed = pystache.parse(template, raise_on_mismatch=True)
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
        elif first == "else" or (arguments and first in (*HELPERS, "if", "unless", "each", "with")):
            problem = f"`{first}` is Handlebars, which needs the extension .hbs"
        else:
            continue
        line = template.count("\n", 0, tag.start()) + 1
        raise ValueError(f"line {line}: {problem}")
