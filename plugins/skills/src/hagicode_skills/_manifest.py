"""A skill's name, and the front matter of its SKILL.md."""

import json
import re

import attrs
import yaml  # type: ignore[import-untyped, unused-ignore]

from hagicode import InvalidOption
from hagicode.plugin import as_dict, as_str

MANIFEST = "SKILL.md"

_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_FRONT_MATTER = re.compile(r"---[ \t]*\r?\n(.*?)\n---[ \t]*(?:\r?\n|\Z)", re.DOTALL)
_PROSE = re.compile(
    r"""^((?!name:|metadata:)[\w-]+:[ \t]+)([^\s"'|>][^\r\n]*(?:\r?\n[ \t]+\S[^\r\n]*)*)""", re.MULTILINE
)
_LONGEST_FRONT_MATTER = 2**16


def is_name(name: str) -> bool:
    return len(name) <= 64 and _NAME.fullmatch(name) is not None


def slug(name: str) -> str:
    """`PDF Tools` gives `pdf-tools`, as in the search service."""
    return re.sub(r"[\s_]+", "-", name.strip().lower())


def skill_name(typed: str) -> str:
    if not is_name(name := slug(typed)):
        raise InvalidOption(f"{typed!r} is not a skill's name. Use up to 64 letters, digits and single inner hyphens.")
    return name


@attrs.frozen
class Manifest:
    name: str
    description: str
    internal: bool


def loadable(content: bytes) -> bytes:
    """The file in a form that every agent loads.

    Some take `description: Use when: ...` as text, and the others skip such a skill in silence, so it gets quotes.
    """
    text = content.decode("utf-8-sig")
    match = _FRONT_MATTER.match(text, 0, _LONGEST_FRONT_MATTER)
    if match and not _is_yaml(match[1]):
        text = text[: match.start(1)] + _PROSE.sub(_quoted, match[1]) + text[match.end(1) :]
    return text.encode()


def _is_yaml(text: str) -> bool:
    try:
        yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return False
    return True


def _quoted(field: re.Match[str]) -> str:
    return field[0] if _is_yaml(field[0]) else field[1] + json.dumps(" ".join(field[2].split()), ensure_ascii=False)


def parse_manifest(content: bytes) -> Manifest:
    """Raises `ValueError` for a file that agents would not load."""
    match = _FRONT_MATTER.match(loadable(content).decode(), 0, _LONGEST_FRONT_MATTER)
    if match is None:
        raise ValueError("it does not start with front matter between two lines of ---")
    try:
        fields = as_dict(yaml.load(match[1], yaml.BaseLoader))  # This loader makes only text, lists and dicts.
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"its front matter is not YAML: {getattr(error, 'problem', 'unreadable')}") from None
    name, description = as_str(fields.get("name")).strip(), as_str(fields.get("description")).strip()
    if not name or not description:
        raise ValueError("its front matter lacks a name or a description")
    return Manifest(name, description, as_str(as_dict(fields.get("metadata")).get("internal")).lower() == "true")
