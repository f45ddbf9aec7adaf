"""What lets a cross-cutting plugin take options, wait, refuse or stop a turn."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Literal, Protocol

import attrs

from hagicode._answers import Allow, Deny
from hagicode._contract.provider import Capability, Provider
from hagicode._events import Event
from hagicode._options import Options
from hagicode._prompt import Prompt
from hagicode._results import StopReason, Usage
from hagicode._value import Value


@attrs.frozen(eq=False, repr=False)
class PluginOption(Value):
    """A keyword for every provider. Its value is checked against `type`, an annotation; `None` leaves it unset.

    A `per_lease` option may change without a new process. A `secret` one is, or holds, a key. With the option set,
    the provider gains the capabilities `grants`, and `adjust` gives the options to go on with, or refuses them.
    """

    name: str
    type: Any
    help: str
    per_lease: bool = attrs.field(default=False, kw_only=True)
    secret: bool = attrs.field(default=False, kw_only=True)
    grants: Sequence[Capability] = attrs.field(default=(), kw_only=True)
    adjust: Callable[[Provider, Options], Options] | None = attrs.field(default=None, kw_only=True)


Preparer = Callable[[Options, Path], AbstractAsyncContextManager[Options]]
"""From a process's options and scratch folder to the options that it starts with. Left once the process is gone."""

Verdict = Allow | Deny | Literal["ask"] | None
"""A plugin's say on a permission request. "ask" leaves it to the handler, and `None` is no opinion."""


class TurnControl(Protocol):
    """A plugin's handle on one turn."""

    @property
    def id(self) -> str:
        """Unique to this turn."""

    @property
    def session_id(self) -> str | None:
        """The conversation's id, once it is known."""

    @property
    def prompt(self) -> Prompt: ...

    @property
    def usage(self) -> Usage:
        """What the turn has used so far."""

    @property
    def is_stopping(self) -> bool:
        """Whether the caller, a deadline or a plugin has stopped the turn."""

    def prefix(self, text: str) -> None:
        """Puts a paragraph before the prompt. Only while `around_turn` is being entered."""

    def watch(self, function: Callable[[Event | Usage], object]) -> None:
        """Gives it each later event, and each `Usage` that the CLI adds. If it raises, the turn fails."""

    def emit(self, event: Event) -> None:
        """Adds an event, other than a request or the turn's end."""

    def add_to_result(self, name: str, value: Any) -> None:
        """Sets `result.extras[name]`. A tuple of `FileChange` under "changes" becomes `result.changes` instead."""

    def replace_usage(self, usage: Usage) -> None:
        """From now on, this stands in the place of what the CLI reports. Watchers get what it adds."""

    def replace_stop_reason(self, reason: StopReason) -> None:
        """Stands in the place of the CLI's. It can fail a completed turn, but never completes a failed one."""

    def stop(self, reason: StopReason | None = None, message: str = "") -> None:
        """Stops the turn: as cancelled, or with a `reason` as failed."""


RunningTurn = Callable[[], TurnControl | None]
"""Gives the turn that a process is serving, or starting for. `None` between turns."""
