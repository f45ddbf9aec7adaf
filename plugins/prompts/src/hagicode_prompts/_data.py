"""The caller's data as JSON values.

Handlebars would print nothing for an object's attributes. pystache would call functions and methods, and then render
what they return as a template.
"""

import dataclasses
import datetime
import decimal
import enum
import json
import math
import uuid
from collections.abc import Mapping, Sequence, Set
from pathlib import PurePath
from typing import Any

import attrs


def plain(data: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        raise TypeError(f"the data must be a mapping, not a {type(data).__name__}")
    values = {}
    for name, value in data.items():
        try:
            values[name] = json.loads(json.dumps(value, default=_simpler))
        except (TypeError, ValueError) as error:
            raise ValueError(f"cannot use the value of {name!r}: {error}") from error
    return values


def _simpler(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False)
    match value:
        case enum.Enum():
            return value.value
        case datetime.date() | datetime.time():
            return value.isoformat()
        case PurePath() | uuid.UUID() | decimal.Decimal():
            return str(value)
        case Mapping():
            return dict(value)
        case Set():
            return sorted(value, key=str)
        case Sequence() if not isinstance(value, bytes | bytearray):
            return list(value)
    raise TypeError(f"a {type(value).__name__} is not data; pass text, numbers, dates, lists or mappings")


def as_text(value: Any) -> str:
    """A value as it stands in a prompt."""
    match value:
        case None:
            return ""
        case str():
            return value
        case list():
            return ",".join(map(as_text, value))
        case float() if math.isfinite(value):  # As JavaScript writes it.
            number = decimal.Decimal(repr(value + 0)).normalize()
            return format(number, "f" if not value or 1e-6 <= abs(value) < 1e21 else "e")
    return json.dumps(value, ensure_ascii=False)
