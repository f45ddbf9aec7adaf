"""Handlebars, with the results of Handlebars.js 4.7. The engines for Python give others for ordinary templates."""

from collections.abc import Callable
from typing import Any

from hagicode_prompts._handlebars.blocks import nest
from hagicode_prompts._handlebars.checks import check
from hagicode_prompts._handlebars.rendering import render
from hagicode_prompts._handlebars.tags import scan


def compile_handlebars(template: str) -> Callable[[dict[str, Any]], str]:
    """Raises `ValueError` for bad syntax, an unknown helper or an unknown partial."""
    try:
        pieces = list(scan(template))
        check(pieces)
    except RecursionError:
        raise ValueError("its brackets are nested too deeply") from None
    nodes = nest(pieces)
    return lambda data: render(nodes, data)
