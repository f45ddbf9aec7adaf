"""The Handlebars helpers."""

import inspect
import json
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from hagicode_prompts._data import as_text
from hagicode_prompts._handlebars.javascript import is_truthy, member, text_of

BLOCKS = ("if", "unless", "each", "with")


def _eq(left: Any, right: Any) -> bool:
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def is_nothing(value: Any) -> bool:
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
    return member(collection, "null" if key is None else text_of(key)) if is_truthy(collection) else collection


def _log(*values: Any) -> None:
    logging.getLogger("hagicode.prompts").info("%s", " ".join(map(as_text, values)))


HELPERS: dict[str, Callable[..., Any]] = {
    "eq": _eq,
    "not": is_nothing,
    "json": _json,
    "join": _join,
    "formatDate": _format_date,
    "lookup": _lookup,
    "log": _log,
}


def use_helper(name: str, arguments: list[Any]) -> Any:
    try:
        inspect.signature(HELPERS[name]).bind(*arguments)
    except TypeError as error:
        raise ValueError(f"the helper {name}: {error}") from None
    return HELPERS[name](*arguments)
