"""Events as flat JSON objects."""

import functools
import json
from collections.abc import Mapping, Set
from typing import TYPE_CHECKING, Any, Literal

import attrs

from hagicode._errors import InvalidOption
from hagicode._events import EVENT_TYPES, Event, TurnEnded, Unrecognized

if TYPE_CHECKING:
    import cattrs

FORMAT_VERSION = 1


@functools.cache
def _converter() -> "cattrs.Converter":
    from cattrs.preconf.json import make_converter  # noqa: PLC0415  (a fifth of our import time)

    converter = make_converter()
    converter.register_unstructure_hook_func(lambda cls: cls is Any, _plain)
    converter.register_structure_hook(str, _text)
    # A later release may add a kind, an outcome or a reason.
    converter.register_structure_hook_func(lambda cls: getattr(cls, "__origin__", None) is Literal, _text)
    return converter


def _text(value: Any, _: type[str]) -> str:
    if value is None:  # It would be read as the word "None".
        raise TypeError
    return str(value)


def _plain(value: Any) -> Any:
    """For `Result.output`, which holds the caller's own types."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "__dataclass_fields__"):
        return {name: _plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if attrs.has(type(value)):
        return _plain(attrs.asdict(value, recurse=False))
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Set):
        return [_plain(item) for item in value]
    unstructured = _converter().unstructure(value)
    return str(value) if unstructured is value else unstructured


def event_to_json(event: Event) -> str:
    """One line of JSON, with the event's `type` and the format's `version` beside its fields."""
    fields = _converter().unstructure(event)
    if isinstance(event, TurnEnded) and event.result.changes is None:
        del fields["result"]["changes"]
    return json.dumps({"type": event.type, **fields, "version": FORMAT_VERSION})


def event_from_json(line: str | bytes) -> Event:
    """The reverse of `event_to_json`.

    Of what a later release adds, a type gives `Unrecognized`, a field is left out, and a `kind` or the like is kept.
    """
    import cattrs  # noqa: PLC0415

    try:
        fields: Any = json.loads(line.removeprefix("\ufeff") if isinstance(line, str) else line)
    except (ValueError, RecursionError) as error:
        raise InvalidOption(f"An event must be one JSON object: {error}.") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("type"), str):
        raise InvalidOption("An event must be a JSON object with a `type`.")
    if fields.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InvalidOption(f"This event has format version {fields['version']!r}. Upgrade hagicode-core to read it.")
    if (cls := EVENT_TYPES.get(fields["type"])) is None:
        return Unrecognized(fields)
    try:
        return _converter().structure(fields, cls)
    except cattrs.BaseValidationError as error:
        raise InvalidOption(f"Bad {cls.type} event: {'; '.join(cattrs.transform_error(error))}.") from None
