"""Python types to JSON Schema, and JSON to Python values. msgspec does the work, and pydantic for its own models."""

import json
from typing import Any

import msgspec
from msgspec.inspect import CustomType, type_info

Schema = dict[str, Any]

_DEFINITIONS = "#/$defs/"


def _is_model(cls: Any) -> bool:
    return hasattr(cls, "model_json_schema")


def schema_of(annotation: Any) -> Schema:
    """Raises `TypeError` for a type that JSON cannot carry."""
    definitions: Schema = {}

    def of_model(cls: type[Any]) -> Schema:
        if not _is_model(cls):
            raise NotImplementedError
        try:
            schema: Schema = cls.model_json_schema()
        except Exception as error:
            raise TypeError(str(error).partition("\n")[0]) from None
        definitions.update(schema.pop("$defs", {}))
        return schema

    if isinstance(type_info(annotation), CustomType) and not _is_model(annotation):
        raise TypeError(f"JSON cannot carry a {getattr(annotation, '__name__', annotation)}")
    schema = msgspec.json.schema(annotation, schema_hook=of_model)
    definitions.update(schema.pop("$defs", {}))
    recursive: set[str] = set()
    inlined: Schema = _inline(schema, definitions, (), recursive)
    return {**inlined, "$defs": definitions} if recursive else inlined


def _inline(part: Any, definitions: Schema, within: tuple[str, ...], recursive: set[str]) -> Any:
    """Several model APIs refuse `$ref`, so it stays only where a type contains itself."""
    if isinstance(part, list):
        return [_inline(item, definitions, within, recursive) for item in part]
    if not isinstance(part, dict):
        return part
    inner = {key: _inline(value, definitions, within, recursive) for key, value in part.items()}
    if not isinstance(reference := inner.get("$ref"), str):
        return inner
    if (name := reference.removeprefix(_DEFINITIONS)) in within:
        recursive.add(name)
        return inner
    del inner["$ref"]
    return _inline(definitions[name], definitions, (*within, name), recursive) | inner


def from_json(value: Any, annotation: Any) -> Any:
    """Raises `ValueError`, which names the field."""
    try:
        return msgspec.convert(value, annotation, str_keys=True, dec_hook=_to_model)
    except Exception as error:  # A type's own checks may raise anything, AssertionError included.
        raise ValueError(str(error) or type(error).__name__) from None


def _to_model(cls: type[Any], value: Any) -> Any:
    return cls.model_validate_json(json.dumps(value))


def to_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=_from_model).decode()


def _from_model(value: Any) -> Any:
    if not _is_model(value):
        raise TypeError(f"JSON cannot carry a {type(value).__name__}")
    return value.model_dump(mode="json")
