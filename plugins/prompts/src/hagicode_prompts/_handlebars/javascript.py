"""JSON values, as JavaScript treats them."""

import math
import re
from typing import Any

from hagicode_prompts._data import as_text

_INDEX = re.compile(r"0|[1-9][0-9]{0,8}")


def text_of(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(text_of, value))
    return "[object Object]" if isinstance(value, dict) else as_text(value)


def is_truthy(value: Any) -> bool:
    return isinstance(value, list | dict) or (bool(value) and not (isinstance(value, float) and math.isnan(value)))


def is_empty(value: Any) -> bool:
    return value == [] or (not is_truthy(value) and (value is False or value != 0))


def member(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        return value.get(name)
    if isinstance(value, str):
        encoded = value.encode("utf-16-le", "surrogatepass")
        unit = member(memoryview(encoded).cast("H").tolist(), name)
        return unit if unit is None or name == "length" else chr(unit)
    if not isinstance(value, list):
        return None
    if name == "length":
        return len(value)
    return value[int(name)] if _INDEX.fullmatch(name) and int(name) < len(value) else None


def entries(value: Any) -> list[tuple[Any, Any]]:
    """An object's whole numbers come before its other keys."""
    if isinstance(value, dict):
        return sorted(value.items(), key=lambda entry: int(entry[0]) if _INDEX.fullmatch(entry[0]) else math.inf)
    return list(enumerate(value)) if isinstance(value, list) else []


def are_alike(left: Any, right: Any) -> bool:
    """JavaScript's `==`."""
    if left is None or right is None or (isinstance(left, list | dict) and isinstance(right, list | dict)):
        return left is right
    if not isinstance(left, int | float) and not isinstance(right, int | float):
        return text_of(left) == text_of(right)
    return _number(left) == _number(right)


def _number(value: Any) -> float:
    try:
        return value if isinstance(value, int | float) else float(text_of(value).strip() or 0)
    except ValueError:
        return math.nan
