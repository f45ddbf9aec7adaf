"""Finds skills, prompt templates and context files where Pi looks for them."""

import fnmatch
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs
import pathspec
import yaml

from hagicode.plugin import as_dict, as_str

log = logging.getLogger("hagicode")

_CONTEXT_NAMES = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")
_IGNORE_FILES = (".gitignore", ".ignore", ".fdignore")
_FRONT_MATTER = re.compile(r"---.*?\n(.*?)^---(.*)", re.DOTALL | re.MULTILINE)
_SHORT_DESCRIPTION = 60
_LONGEST_NAME, _LONGEST_DESCRIPTION = 64, 1024


@attrs.frozen(kw_only=True)
class Skill:
    name: str
    description: str
    path: Path
    disable_model_invocation: bool


@attrs.frozen(kw_only=True)
class PromptTemplate:
    name: str
    description: str
    argument_hint: str | None
    path: Path
    content: str


@attrs.frozen(kw_only=True)
class ContextFile:
    path: Path
    content: str


_Named = TypeVar("_Named", Skill, PromptTemplate)
_Ignores = Sequence[tuple[Path, pathspec.GitIgnoreSpec]]


@attrs.frozen
class Place:
    """A settings folder, with the paths and the `!pattern`, `+path` and `-path` switches that its settings list."""

    folder: Path
    listed: Sequence[str]
    is_project: bool

    def paths(self) -> list[Path]:
        return [self.folder / Path(entry).expanduser() for entry in self.listed if entry[0] not in "!+-"]

    def allows(self, file: Path, base: Path) -> bool:
        subjects = [file, file.parent] if file.name == "SKILL.md" else [file]
        spellings = [path.as_posix() for path in subjects] + [path.name for path in subjects]
        spellings += [path.relative_to(base).as_posix() for path in subjects if path.is_relative_to(base)]
        for sign in "-+":
            if any(entry[0] == sign and base / Path(entry[1:]).expanduser() in subjects for entry in self.listed):
                return sign == "+"
        return not any(entry[0] == "!" and fnmatch.filter(spellings, entry[1:]) for entry in self.listed)


def find_skills(places: Sequence[Place], cwd: Path) -> list[Skill]:
    files: list[Path] = []
    for place in places:
        for root in [*place.paths(), place.folder / "skills"]:
            files += [file for file in _skill_files(root, loose_at_top=True) if place.allows(file, place.folder)]
        for base in _shared_folders(cwd) if place.is_project else [Path.home() / ".agents"]:
            files += [file for file in _skill_files(base / "skills", loose_at_top=False) if place.allows(file, base)]
    return _first_of_each_name(files, _skill)


def find_templates(places: Sequence[Place]) -> list[PromptTemplate]:
    files: list[Path] = []
    for place in places:
        for root in [*place.paths(), place.folder / "prompts"]:
            found = _children(root, _ignores_in(root)) if root.is_dir() else [root]
            files += [file for file in found if _is_markdown(file) and place.allows(file, place.folder)]
    return _first_of_each_name(files, _template)


def find_context_files(folders: Iterable[Path]) -> list[ContextFile]:
    found: dict[Path, ContextFile] = {}
    for folder in folders:
        for path in (folder / name for name in _CONTEXT_NAMES):
            try:
                if path.is_file():
                    found.setdefault(path.resolve(), ContextFile(path=path, content=_text(path)))
                    break
            except OSError as error:
                log.warning("%s is left out: %s", path, error)
    return list(found.values())


def _shared_folders(cwd: Path) -> Iterator[Path]:
    """The `.agents` folders that all agents share, up to the root of the repository."""
    for folder in (cwd, *cwd.parents):
        if folder != Path.home():
            yield folder / ".agents"
        if (folder / ".git").exists():
            return


def _skill_files(root: Path, *, loose_at_top: bool) -> Iterator[Path]:
    """A folder with a SKILL.md is one skill. Other Markdown files count either only at the top or only below it."""
    if _is_markdown(root):
        yield root
    pending: list[tuple[Path, _Ignores]] = [(root, [])]
    visited = set()
    while pending:
        folder, ignores = pending.pop()
        if not folder.is_dir() or folder.resolve() in visited:
            continue
        visited.add(folder.resolve())
        ignores = [*ignores, *_ignores_in(folder)]
        children = _children(folder, ignores)
        if (declared := folder / "SKILL.md") in children:
            yield declared
            continue
        if (folder == root) == loose_at_top:
            yield from filter(_is_markdown, children)
        pending += [(child, ignores) for child in reversed(children)]


def _ignores_in(folder: Path) -> _Ignores:
    files = [folder / name for name in _IGNORE_FILES if (folder / name).is_file()]
    return [(folder, pathspec.GitIgnoreSpec.from_lines(_text(file).splitlines())) for file in files]


def _children(folder: Path, ignores: _Ignores) -> list[Path]:
    def is_wanted(path: Path) -> bool:
        slash = "/" if path.is_dir() else ""
        is_ignored = any(rules.match_file(path.relative_to(base).as_posix() + slash) for base, rules in ignores)
        return not (is_ignored or path.name.startswith(".") or path.name == "node_modules")

    return sorted(filter(is_wanted, folder.glob("*")))


def _is_markdown(path: Path) -> bool:
    return path.suffix == ".md" and path.is_file()


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _first_of_each_name(files: list[Path], build: Callable[[Path, dict[str, Any], str], _Named | None]) -> list[_Named]:
    found: dict[str, _Named] = {}
    for path in files:
        try:
            text = _text(path)
            parts = _FRONT_MATTER.match(text)
            # Every value stays text: to the YAML of Pi, a name such as "no" is no bool.
            fields = as_dict(yaml.load(parts[1], yaml.BaseLoader)) if parts else {}
        except (OSError, yaml.YAMLError, RecursionError) as error:
            log.warning("%s is left out: %s", path, error)
            continue
        if resource := build(path, fields, parts[2].strip() if parts else text):
            first = found.setdefault(resource.name, resource)
            if first.path.resolve() != path.resolve():
                log.warning("%s is left out: %s has the same name", path, first.path)
    return list(found.values())


def _skill(path: Path, fields: dict[str, Any], body: str) -> Skill | None:
    if not (description := as_str(fields.get("description"))).strip():
        if path.name == "SKILL.md":
            log.warning("%s is left out: it has no description", path)
        return None
    name = as_str(fields.get("name")) or path.parent.name
    if len(name) > _LONGEST_NAME or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        log.warning("%s: a name should be up to %d of a-z and 0-9, with single hyphens inside", path, _LONGEST_NAME)
    if len(description) > _LONGEST_DESCRIPTION:
        log.warning("%s: a description should be up to %d characters", path, _LONGEST_DESCRIPTION)
    return Skill(
        name=name,
        description=description,
        path=path,
        disable_model_invocation=as_str(fields.get("disable-model-invocation")).lower() == "true",
    )


def _template(path: Path, fields: dict[str, Any], body: str) -> PromptTemplate:
    first_line = next((line for line in body.split("\n") if line.strip()), "")
    opening = first_line[:_SHORT_DESCRIPTION] + ("..." if len(first_line) > _SHORT_DESCRIPTION else "")
    return PromptTemplate(
        name=path.stem,
        description=as_str(fields.get("description")) or opening,
        argument_hint=as_str(fields.get("argument-hint")) or None,
        path=path,
        content=body,
    )
