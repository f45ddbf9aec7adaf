"""Reads one folder of metadata and template pairs."""

import contextlib
from pathlib import Path

from hagicode_prompts._diagnostics import Diagnostic, DiagnosticKind
from hagicode_prompts._handlebars import compile_handlebars
from hagicode_prompts._locales import canonical
from hagicode_prompts._metadata import parse_metadata
from hagicode_prompts._mustache import compile_mustache
from hagicode_prompts._values import Prompt, Source, Syntax

Key = tuple[str, str]

_SYNTAXES: dict[str, Syntax] = {".hbs": "handlebars", ".mustache": "mustache"}
_COMPILERS = {"handlebars": compile_handlebars, "mustache": compile_mustache}


def key_of(scenario: str, locale: str) -> Key:
    return scenario.strip().casefold(), locale


def read_folder(folder: Path, source: Source) -> tuple[dict[Key, Prompt], list[Diagnostic]]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        message = f"cannot read this folder: {error.strerror}. Check the path."
        return {}, [Diagnostic(kind="root_missing", path=folder, message=message)]
    stems: dict[str, list[Path]] = {}
    for path in paths:
        if path.suffix.lower() in (".json", *_SYNTAXES) and not path.name.startswith(".") and not path.is_dir():
            stems.setdefault(path.stem.casefold(), []).append(path)
    prompts: dict[Key, Prompt] = {}
    diagnostics = []
    for files in stems.values():
        match _read_pair(files, source, prompts):
            case Prompt() as prompt:
                prompts[key_of(prompt.scenario, prompt.locale)] = prompt
            case diagnostic:
                diagnostics.append(diagnostic)
    return prompts, diagnostics


def _read_pair(files: list[Path], source: Source, earlier: dict[Key, Prompt]) -> Prompt | Diagnostic:
    sidecars = [path for path in files if path.suffix.lower() == ".json"]
    templates = [path for path in files if path not in sidecars]
    stem = files[0].stem
    scenario, locale = _named_in(stem)

    def problem(kind: DiagnosticKind, path: Path, message: str) -> Diagnostic:
        return Diagnostic(kind=kind, path=path, message=f"{message.rstrip('.')}.", scenario=scenario, locale=locale)

    if not sidecars:
        return problem("metadata_missing", templates[0], f"has no metadata. Add {stem}.json")
    try:
        fields = parse_metadata(sidecars[0].read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        return problem("invalid_metadata", sidecars[0], f"invalid metadata: {error}")
    scenario, locale = fields["scenario"], fields["locale"]

    declared = fields.pop("syntax").lower()
    templates = [path for path in templates if _SYNTAXES[path.suffix.lower()] == declared] or templates
    if not templates:
        return problem("template_missing", sidecars[0], f"has no template. Add {stem}.hbs or {stem}.mustache")
    for first, *others in (sidecars, templates):
        if others:
            return problem("duplicate", others[0], f"belongs to the same prompt as {first.name}. Remove one")
    if twin := earlier.get(key_of(scenario, locale)):
        return problem("duplicate", sidecars[0], f"{twin.path.name} is already {scenario} in {locale}. Change one")

    path = templates[0]
    syntax = _SYNTAXES[path.suffix.lower()]
    try:
        template = path.read_text(encoding="utf-8-sig")
        if not template.strip():
            return problem("invalid_syntax", path, "is empty. Write the prompt in it")
        compiled = _COMPILERS[syntax](template)
    except OSError as error:
        return problem("template_missing", path, f"cannot be read: {error.strerror}")
    except UnicodeDecodeError:
        return problem("invalid_syntax", path, "is not UTF-8. Save it as UTF-8")
    except ValueError as error:
        return problem("invalid_syntax", path, f"invalid {syntax.title()}: {error}")
    return Prompt(**fields, source=source, syntax=syntax, path=path, template=template, compiled=compiled)


def _named_in(stem: str) -> tuple[str, str]:
    scenario, _, locale = stem.rpartition(".")
    if scenario:
        with contextlib.suppress(ValueError):
            return scenario, canonical(locale)
    return stem, ""
