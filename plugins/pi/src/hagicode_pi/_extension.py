"""What the author of a Python extension holds."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar, get_args

import attrs

from hagicode import InvalidOption

F = TypeVar("F", bound=Callable[..., Any])

EventName = Literal[
    "session_start",
    "session_info_changed",
    "session_before_switch",
    "session_before_fork",
    "session_before_compact",
    "session_compact",
    "session_compact_failed",
    "session_before_tree",
    "session_tree",
    "session_shutdown",
    "resources_discover",
    "input",
    "before_agent_start",
    "agent_start",
    "agent_end",
    "agent_before_settle",
    "agent_settled",
    "turn_start",
    "turn_end",
    "context",
    "context_with_system",
    "message_start",
    "message_update",
    "message_end",
    "tool_call",
    "tool_result",
    "tool_execution_start",
    "tool_execution_update",
    "tool_execution_end",
    "model_select",
    "thinking_level_select",
    "user_bash",
]
UiMethod = Literal[
    "select", "confirm", "input", "editor", "notify", "setStatus", "setWidget", "setTitle", "set_editor_text"
]


@attrs.frozen
class Entry:
    """One registration. `details` is what Pi must know beside the name."""

    kind: Literal["tool", "event", "command", "channel", "ui"]
    name: str
    function: Callable[..., Any]
    details: Mapping[str, Any] = attrs.field(factory=dict)


class Extension:
    """A Pi extension whose code runs in Python. Fill it with the decorators, then pass it in `extensions`.

    Each function, plain or async, gets Pi's data and a `PiContext`. docs/pi-sdk.md says what it may return.
    """

    def __init__(self) -> None:
        self._entries: list[Entry] = []

    def on(self, event: EventName) -> Callable[[F], F]:
        """`function(event, pi)` handles one of Pi's events. Pi waits for it."""
        return self._register("event", one_of(event, EventName))

    def tool(
        self, parameters: Mapping[str, Any] | None = None, *, name: str | None = None, description: str | None = None
    ) -> Callable[[F], F]:
        """`function(input, pi)` is a tool for the model. `parameters` is its JSON Schema, which Pi enforces."""
        if parameters is not None and not isinstance(parameters, Mapping):
            raise InvalidOption("`tool` takes a JSON Schema or nothing; write @extension.tool().")
        schema = dict(parameters or {"type": "object", "properties": {}})
        return self._register("tool", name, description=description, parameters=schema)

    def command(self, name: str | None = None, *, description: str | None = None) -> Callable[[F], F]:
        """`function(arguments, pi)` runs for the prompt `/name arguments`, sent with `interpret=True`."""
        return self._register("command", name, description=description)

    def on_ui(self, method: UiMethod) -> Callable[[F], F]:
        """`function(request, pi)` answers other extensions' dialogs, or sees what they would display."""
        return self._register("ui", one_of(method, UiMethod))

    def on_channel(self, channel: str) -> Callable[[F], F]:
        """`function(data, pi)` listens on the event bus that Pi's extensions share."""
        return self._register("channel", channel)

    def _register(self, kind: Any, name: str | None, **details: Any) -> Callable[[F], F]:
        if name is not None and not isinstance(name, str):
            raise InvalidOption(f"`{kind}` takes a name; write the decorator with parentheses.")

        def register(function: F) -> F:
            known_as = name or getattr(function, "__name__", "")
            if "description" in details:
                if not re.fullmatch(r"[\w-]{1,64}", known_as, re.ASCII):
                    raise InvalidOption(f"{known_as!r} cannot name a {kind}; use up to 64 letters, digits, _ and -.")
                details["description"] = details["description"] or inspect.getdoc(function) or known_as
            self._entries.append(Entry(kind, known_as, function, details))
            return function

        return register


def one_of(name: str, choices: Any) -> str:
    if name not in get_args(choices):
        raise InvalidOption(f"{name!r} is not one of: {', '.join(get_args(choices))}.")
    return name
