"""Finds the adapter for an agent."""

import json
import os
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import attrs

from hagicode import InvalidOption, UnknownProvider
from hagicode_observe._adapters.base import Adapter
from hagicode_observe._states import Reading


def find_adapter(agent: str) -> Adapter:
    """A new adapter for a name or a program's path. An unknown program gets the generic one."""
    name = os.path.basename(agent)
    for point in metadata.entry_points(group="hagicode.adapters", name=name.lower()):
        try:
            adapter = point.load()()
            if not isinstance(adapter, Adapter):
                raise TypeError("it is no hagicode_observe.Adapter")
        except Exception as error:
            raise UnknownProvider(
                f"The adapter {name} ({point.value}) does not load: {error}. Reinstall it."
            ) from error
        adapter.name = adapter.name or point.name
        return adapter
    generic = Adapter()
    generic.name = name
    return generic


def parse_hook(agent: str, payload: str | bytes | Mapping[str, Any]) -> Reading | None:
    """The state that a hook's payload, a Codex `notify` argument or an OpenCode event announces, if any."""
    adapter = find_adapter(agent)
    if type(adapter) is Adapter:
        raise UnknownProvider(f"No adapter reads the hooks of {agent!r}. Name claude, codex, gemini or opencode.")
    try:
        decoded = json.loads(payload) if isinstance(payload, str | bytes) else payload
    except (ValueError, RecursionError) as error:
        raise InvalidOption(f"The hook payload is not JSON: {error}.") from None
    if not isinstance(decoded, Mapping):
        raise InvalidOption(f"A hook payload is a JSON object, not {type(decoded).__name__}.")
    reading = adapter.read_hook(decoded)
    return reading and attrs.evolve(reading, detector="hook")
