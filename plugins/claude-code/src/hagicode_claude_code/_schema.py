"""The CLI refuses to start on a schema keyword that it does not know. The host checks the whole schema anyway."""

from collections.abc import Mapping
from typing import Any

_PLAIN = frozenset(
    (
        *("$ref", "type", "title", "description", "default", "enum", "const", "required", "pattern", "uniqueItems"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
        *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
    )
)
_SCHEMAS = ("items", "additionalProperties", "propertyNames", "anyOf", "allOf")
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")


def draft_7(schema: Any) -> Any:
    """A schema that accepts at least what `schema` does."""
    if isinstance(schema, list):
        return [draft_7(inner) for inner in schema]
    if not isinstance(schema, Mapping):
        return schema
    kept = {keyword: value for keyword, value in schema.items() if keyword in _PLAIN}
    kept |= {keyword: draft_7(schema[keyword]) for keyword in _SCHEMAS if keyword in schema}
    for keyword in filter(schema.__contains__, _NAMED_SCHEMAS):
        kept[keyword] = {name: draft_7(inner) for name, inner in schema[keyword].items()}
    if "oneOf" in schema:  # Loosened branches may overlap.
        kept.setdefault("anyOf", draft_7(schema["oneOf"]))
    if "prefixItems" in schema:  # Beside it, `items` is about the rest only.
        kept.pop("items", None)
    return kept
