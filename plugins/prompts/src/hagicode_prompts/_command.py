"""`hagicode prompts`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import attrs
import click

from hagicode import InvalidOption
from hagicode_console import printable
from hagicode_prompts._catalog import DEFAULT_LOCALE, Catalog
from hagicode_prompts._diagnostics import Diagnostic
from hagicode_prompts._errors import CatalogError, PromptNotFound
from hagicode_prompts._folder import key_of
from hagicode_prompts._locales import canonical, lookup_order
from hagicode_prompts._values import Prompt

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _catalog_options(command: Callable[..., None]) -> Callable[..., None]:
    directory = click.argument("directory", metavar="DIR", type=_FOLDER)
    overrides = click.option("--overrides", type=_FOLDER, help="Prompts that win over DIR's [DIR/../OverridePrompts].")
    locale = click.option("--default-locale", default=DEFAULT_LOCALE, show_default=True, help="The last fallback.")
    return directory(overrides(locale(command)))


@click.group()
def prompts() -> None:
    """List, check and render a folder of prompt templates."""


@prompts.command("list")
@_catalog_options
@click.option("--json", "as_json", is_flag=True, help="One object a line.")
def list_prompts(as_json: bool, **where: Any) -> None:
    """Show each prompt's scenario, locale, source and description."""
    catalog = Catalog(**where, strict=False)
    _warn(catalog.diagnostics)
    scenario_width = max((len(prompt.scenario) for prompt in catalog.prompts), default=0)
    locale_width = max((len(prompt.locale) for prompt in catalog.prompts), default=0)
    for prompt in catalog.prompts:
        if as_json:
            fields = attrs.asdict(prompt, filter=attrs.filters.exclude("_compiled", "template"))
            click.echo(json.dumps(fields, default=str))
        else:
            row = f"{prompt.scenario:{scenario_width}}  {prompt.locale:{locale_width}}  {prompt.source:8}"
            click.echo(printable(f"{row}  {' '.join(prompt.description.split())}").rstrip())


@prompts.command()
@_catalog_options
@click.option("--complete", is_flag=True, help="Also fail if a scenario lacks a locale.")
def check(complete: bool, **where: Any) -> None:
    """Report broken files and missing translations. Exits 1 if a file is broken, or there is no prompt."""
    catalog = Catalog(**where, strict=False)
    gaps = catalog.completeness().missing
    for diagnostic in catalog.diagnostics:
        click.echo(printable(f"{diagnostic} [{diagnostic.kind}]"))
    for scenario, locale in gaps:
        click.echo(printable(f"{scenario}: no {locale} translation."))
    click.echo(f"Prompts: {len(catalog.prompts)}. Problems: {len(catalog.diagnostics)}. Untranslated: {len(gaps)}.")
    if catalog.diagnostics or not catalog.prompts or (complete and gaps):
        sys.exit(1)


@prompts.command()
@_catalog_options
@click.argument("scenario")
@click.option("--locale", help="Such as fr-CA or zh_cn.")
@click.option("--data", type=click.File("rb"), metavar="FILE.json", help="The parameters; - reads stdin.")
def render(scenario: str, locale: str | None, data: BinaryIO | None, **where: Any) -> None:
    """Print one prompt, ready to pipe into `hagicode run PROVIDER -`."""
    catalog = Catalog(**where, strict=False)
    text = _choose(catalog, scenario, locale, where["default_locale"]).render(_read_data(data) if data else {})
    _warn(catalog.diagnostics)
    if sys.stdout.isatty():
        click.echo(printable(text), nl=not text.endswith("\n"))
    else:
        click.echo(text.encode(errors="backslashreplace"), nl=False)


def _choose(catalog: Catalog, scenario: str, locale: str | None, default_locale: str) -> Prompt:
    """Refuses to let a fallback stand in for a broken file, since nobody reads a prompt on its way down a pipe."""
    order = lookup_order(canonical(locale or default_locale), canonical(default_locale))

    def refuse_broken(locales: list[str]) -> None:
        keys = {key_of(scenario, each) for each in ("", *locales)}
        if broken := [d for d in catalog.diagnostics if not d.scenario or key_of(d.scenario, d.locale) in keys]:
            raise CatalogError(broken)

    try:
        prompt = catalog.resolve(scenario, locale).prompt
    except PromptNotFound:
        refuse_broken(order)
        raise
    refuse_broken(order[: order.index(prompt.locale) + 1])
    return prompt


def _read_data(file: BinaryIO) -> dict[str, Any]:
    try:
        data = json.loads(file.read())
    except (ValueError, RecursionError) as error:
        raise InvalidOption(f"{file.name} is not valid JSON: {error}.") from None
    if not isinstance(data, dict):
        raise InvalidOption(f'{file.name} must hold a JSON object, such as {{"name": "value"}}.')
    return data


def _warn(diagnostics: tuple[Diagnostic, ...]) -> None:
    for diagnostic in diagnostics:
        click.echo(printable(f"Warning: {diagnostic}"), err=True)
