"""What a catalog holds and reports."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import attrs

from hagicode_prompts._data import plain
from hagicode_prompts._errors import MissingParameters, RenderError

Source = Literal["default", "override"]
Syntax = Literal["handlebars", "mustache"]


@attrs.frozen(kw_only=True)
class Parameter:
    name: str
    type: str = ""
    required: bool = False
    description: str = ""


@attrs.frozen(kw_only=True)
class Prompt:
    """One scenario in one locale. `path` is the template's file; `extra` has the metadata's other keys."""

    scenario: str
    locale: str
    source: Source
    syntax: Syntax
    path: Path
    template: str = attrs.field(repr=False)
    version: str
    description: str
    author: str
    tags: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    extra: Mapping[str, Any] = attrs.field(hash=False)
    _compiled: Callable[[dict[str, Any]], str] = attrs.field(repr=False, eq=False)

    def render(self, data: Mapping[str, Any] | None = None) -> str:
        """Raises `MissingParameters` if a required parameter is absent or `None`."""
        try:
            values = plain({} if data is None else data)
            if missing := [each.name for each in self.parameters if each.required and _find(values, each.name) is None]:
                raise MissingParameters(self.path, missing)
            return self._compiled(values)
        except (ValueError, TypeError, RecursionError) as error:
            raise RenderError(f"{self.path}: {error}. Check the template and the data.") from error


def _find(values: Any, name: str) -> Any:
    for part in name.split("."):
        values = values.get(part) if isinstance(values, dict) else None
    return values


@attrs.frozen(kw_only=True)
class Resolution:
    """The prompt that a lookup chose."""

    prompt: Prompt
    requested_locale: str

    @property
    def locale(self) -> str:
        return self.prompt.locale

    @property
    def used_fallback(self) -> bool:
        return self.locale != self.requested_locale

    @property
    def source(self) -> Source:
        return self.prompt.source


@attrs.frozen(kw_only=True)
class Completeness:
    """`missing` has each (scenario, locale) without a prompt of its own."""

    scenarios: tuple[str, ...]
    locales: tuple[str, ...]
    missing: tuple[tuple[str, str], ...]

    @property
    def complete(self) -> bool:
        return not self.missing
