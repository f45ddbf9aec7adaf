"""Codex sends an output schema in OpenAI's strict mode, which takes only a part of JSON Schema."""

from typing import Any

_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_PLAIN_KEYWORDS = frozenset(
    ("$ref", "type", "title", "description", "enum", "const", "pattern", "minimum", "maximum", "minItems", "maxItems")
)
_REPLACED_KEYWORDS = frozenset(("$schema", "default", "required", "additionalProperties"))


class _NotStrict(Exception):
    pass


def strict_form(schema: dict[str, Any]) -> dict[str, Any] | None:
    """A schema whose every value also fits `schema`, with all properties required; `None` if there is none."""
    try:
        return _strict(schema) if schema.get("type") == "object" else None
    except _NotStrict:
        return None


def _strict(schema: Any) -> dict[str, Any]:
    if not isinstance(schema, dict) or not schema.keys() & {"type", "$ref", "anyOf"}:
        raise _NotStrict
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}  # Strict mode allows nothing beside it.
    strict: dict[str, Any] = {}
    for keyword, value in schema.items():
        if keyword in _NAMED_SCHEMAS:
            strict[keyword] = {name: _strict(inner) for name, inner in value.items()}
        elif keyword == "anyOf":
            strict[keyword] = [_strict(inner) for inner in value]
        elif keyword == "items":
            strict[keyword] = _strict(value)
        elif keyword in _PLAIN_KEYWORDS:
            strict[keyword] = value
        elif keyword not in _REPLACED_KEYWORDS:
            raise _NotStrict
    types = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if "array" in types and "items" not in schema:
        raise _NotStrict
    if "object" in types:
        if "properties" not in schema or schema.get("additionalProperties"):
            raise _NotStrict
        strict |= {"required": list(schema["properties"]), "additionalProperties": False}
    return strict
