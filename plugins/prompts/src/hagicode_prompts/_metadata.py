"""A prompt's JSON file."""

import json
from typing import Any, TypeVar

from hagicode_prompts._locales import canonical
from hagicode_prompts._values import Parameter

_T = TypeVar("_T")
_NOUNS = {str: "text", list: "a list", bool: "true or false"}
_KNOWN = ("scenario", "locale", "version", "syntax", "description", "author", "tags", "parameters")


def parse_metadata(content: bytes) -> dict[str, Any]:
    """The fields of a `Prompt` that the file gives. Raises `ValueError`."""
    document = json.loads(content)
    fields = _folded(document, "the file")
    tags = _field(fields, "tags", list)
    if not all(isinstance(tag, str) for tag in tags):
        raise ValueError('"tags" must be a list of text')
    if type(fields.get("version")) in (int, float):
        fields["version"] = str(fields["version"])
    return {
        "scenario": _required(fields, "scenario"),
        "locale": canonical(_required(fields, "locale")),
        **{name: _field(fields, name, str) for name in ("version", "syntax", "description", "author")},
        "tags": tuple(tags),
        "parameters": tuple(map(_parameter, _field(fields, "parameters", list))),
        "extra": {key: value for key, value in document.items() if key.lower() not in _KNOWN},
    }


def _parameter(entry: object) -> Parameter:
    fields = _folded(entry, "each parameter")
    return Parameter(
        name=_required(fields, "name"),
        type=_field(fields, "type", str),
        required=_field(fields, "required", bool),
        description=_field(fields, "description", str),
    )


def _folded(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be a JSON object")
    return {key.lower(): item for key, item in value.items()}


def _field(fields: dict[str, Any], name: str, kind: type[_T]) -> _T:
    value = fields.get(name)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise ValueError(f'"{name}" must be {_NOUNS[kind]}')
    return value


def _required(fields: dict[str, Any], name: str) -> str:
    if value := _field(fields, name, str).strip():
        return value
    raise ValueError(f'"{name}" is required')
