"""The catalog: defaults under overrides, and lookup by scenario and locale."""

import difflib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from hagicode_prompts._diagnostics import Diagnostic
from hagicode_prompts._errors import CatalogError, PromptNotFound
from hagicode_prompts._folder import Key, key_of, read_folder
from hagicode_prompts._locales import canonical, lookup_order
from hagicode_prompts._values import Completeness, Prompt, Resolution

DEFAULT_LOCALE = "en-US"


class Catalog:
    """The prompts in a folder, read now and on `reload`. Any thread may use it.

    `overrides` defaults to the sibling folder OverridePrompts, and need not exist. A missing folder or a template with
    bad syntax raises `CatalogError`, unless `strict` is false. Every problem is in `diagnostics`.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str],
        *,
        overrides: str | os.PathLike[str] | None = None,
        default_locale: str = DEFAULT_LOCALE,
        strict: bool = True,
    ) -> None:
        self._directory = Path(os.path.abspath(directory))
        sibling = self._directory.parent / "OverridePrompts"
        self._overrides = sibling if overrides is None else Path(os.path.abspath(overrides))
        self._default_locale = canonical(default_locale)
        self._strict = strict
        self._loaded = self._load()

    @property
    def prompts(self) -> tuple[Prompt, ...]:
        """The prompts in effect, by scenario and then locale."""
        return tuple(self._loaded[0].values())

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return self._loaded[1]

    def reload(self) -> None:
        """Reads the files again. If that raises, the catalog stays as it was."""
        self._loaded = self._load()

    def _load(self) -> tuple[dict[Key, Prompt], tuple[Diagnostic, ...]]:
        prompts, diagnostics = read_folder(self._directory, "default")
        if self._overrides != self._directory and os.path.lexists(self._overrides):
            overrides, more = read_folder(self._overrides, "override")
            prompts |= overrides
            diagnostics += more
        if self._strict and (fatal := [d for d in diagnostics if d.kind in ("root_missing", "invalid_syntax")]):
            raise CatalogError(fatal)
        return dict(sorted(prompts.items())), tuple(diagnostics)

    def resolve(self, scenario: str, locale: str | None = None) -> Resolution:
        """Tries the locale, its shorter forms, and then the default locale. Raises `PromptNotFound`."""
        prompts, diagnostics = self._loaded
        requested = canonical(locale) if locale else self._default_locale
        order = lookup_order(requested, self._default_locale)
        for candidate in order:
            if prompt := prompts.get(key_of(scenario, candidate)):
                return Resolution(prompt=prompt, requested_locale=requested)
        wanted, _ = key_of(scenario, requested)
        if broken := [each for each in diagnostics if each.scenario.casefold() == wanted]:
            raise PromptNotFound(f"{scenario!r} was left out of the catalog. {' '.join(map(str, broken))}")
        if others := [other for name, other in prompts if name == wanted]:
            raise PromptNotFound(f"There is no {scenario!r} in {' or '.join(order)}. Ask for {' or '.join(others)}.")
        close = difflib.get_close_matches(wanted, [name for name, _ in prompts], n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else "See `hagicode prompts list`."
        # A file's name need not be its scenario's.
        if unread := [each for each in diagnostics if each.kind == "invalid_metadata"]:
            remedy = f"It may be in a file that was left out. {' '.join(map(str, unread))}"
        raise PromptNotFound(f"There is no scenario {scenario!r} in {self._directory}. {remedy}")

    def render(self, scenario: str, data: Mapping[str, Any] | None = None, *, locale: str | None = None) -> str:
        return self.resolve(scenario, locale).prompt.render(data)

    def completeness(
        self, *, scenarios: Iterable[str] | None = None, locales: Iterable[str] | None = None
    ) -> Completeness:
        """Which scenarios lack which locales, fallback aside. By default: all those seen, and the default locale."""
        prompts, _ = self._loaded
        if scenarios is None:
            scenarios = {name: prompt.scenario for (name, _), prompt in prompts.items()}.values()
        if locales is None:
            locales = sorted({self._default_locale, *(locale for _, locale in prompts)})
        rows, columns = tuple(scenarios), tuple(dict.fromkeys(map(canonical, locales)))
        missing = tuple((row, column) for row in rows for column in columns if key_of(row, column) not in prompts)
        return Completeness(scenarios=rows, locales=columns, missing=missing)
