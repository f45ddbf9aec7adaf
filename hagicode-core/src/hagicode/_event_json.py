"""Events as flat JSON objects."""

import functools
import json
from typing import TYPE_CHECKING, Any

from hagicode._errors import InvalidOption
from hagicode._events import EVENT_TYPES, Event, Unrecognized

if TYPE_CHECKING:
    import cattrs

FORMAT_VERSION = 1


@functools.cache
def _converter() -> "cattrs.Converter":
    from cattrs.preconf.json import make_converter  # noqa: PLC0415  (a fifth of our import time)

    converter = make_converter()
    # `Result.output` may be a pydantic model, which cattrs does not know.
    converter.register_unstructure_hook_func(
        lambda cls: hasattr(cls, "model_dump"), lambda model: model.model_dump(mode="json")
    )
    return converter


def event_to_json(event: Event) -> str:
    """One line of JSON, with the event's `type` and the format's `version` beside its fields."""
    return json.dumps({"type": event.type, **_converter().unstructure(event), "version": FORMAT_VERSION}, default=str)


def event_from_json(line: str | bytes) -> Event:
    """The reverse of `event_to_json`. A type that this release does not know gives `Unrecognized`."""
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
