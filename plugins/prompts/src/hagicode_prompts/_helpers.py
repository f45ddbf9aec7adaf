"""The Handlebars helpers."""

import inspect
import json
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from dotpromptz_handlebars import HelperFn, HelperOptions

from hagicode_prompts._data import as_text

LENGTH = "$length"  # Stands in for `x.length`.


def _eq(left: Any, right: Any) -> bool:
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def _not(value: Any) -> bool:
    return not value and value != {}  # As for `#if`, an empty object is something.


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _join(items: Any, separator: Any = ", ") -> str:
    return as_text(separator).join(map(as_text, items)) if isinstance(items, list) else as_text(items)


def _format_date(value: Any) -> str:
    if value is None or value == "":
        return ""
    try:
        moment = datetime.fromisoformat(value)
        utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"formatDate needs a date or ISO 8601 text, not {value!r}") from None
    return utc.isoformat(timespec="milliseconds") + "Z"


def _lookup(collection: Any, key: Any) -> Any:
    if isinstance(collection, list):
        collection = {str(index): item for index, item in enumerate(collection)}
    return collection.get(as_text(key)) if isinstance(collection, dict) else None


def _log(*values: Any) -> None:
    """The engine's own prints to stdout, where the prompt goes."""
    logging.getLogger("hagicode.prompts").info("%s", " ".join(map(as_text, values)))


def _length(value: Any) -> Any:
    return len(value) if isinstance(value, list | str) else _lookup(value, "length")


def _helper(name: str, function: Callable[..., Any]) -> HelperFn:
    signature = inspect.signature(function)

    def call(args: list[Any], options: HelperOptions) -> Any:
        try:
            signature.bind(*args)
        except TypeError as error:
            raise ValueError(f"the helper {name}: {error}") from None
        value = function(*args)
        if options.is_block:
            return options.inverse() if _not(value) else options.fn()
        return value

    return call


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "eq": _eq,
    "not": _not,
    "json": _json,
    "join": _join,
    "formatDate": _format_date,
    "lookup": _lookup,
    "log": _log,
    LENGTH: _length,
}
HELPERS = {name: _helper(name, function) for name, function in _FUNCTIONS.items()}
