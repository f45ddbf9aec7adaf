"""What a mapper tells the core, beside events."""

from typing import Any

import attrs

from hagicode._events import Outcome, PermissionRequest
from hagicode._results import StopReason, TurnError
from hagicode._value import Value
from hagicode._wire.values import Frame


@attrs.frozen(eq=False, repr=False)
class Send(Value):
    """Send this frame to the CLI."""

    frame: Frame


@attrs.frozen(eq=False, repr=False)
class Withdraw(Value):
    """The CLI no longer waits for this request."""

    id: str
    outcome: Outcome = "withdrawn"


@attrs.frozen(eq=False, repr=False)
class Preview(Value):
    """A call that the CLI holds before it knows whether it will ask about it, as in a hook. Plugins judge it.

    If one denies, says ask or rewrites the input, `request` is opened like any other. Otherwise no event is given and
    `go_on` is sent. Should the CLI then ask about the same call and input, the plugins' verdicts stand.
    """

    request: PermissionRequest
    go_on: Frame


@attrs.frozen(eq=False, repr=False)
class NextMessage(Value):
    """Text from here on replaces the answer so far. A tool call implies this.

    With `continues`, it is added instead: the model goes on with a reply that was cut off.
    """

    continues: bool = attrs.field(default=False, kw_only=True)


@attrs.frozen(eq=False, repr=False)
class KeepAnswer(Value):
    """The answer so far is a finished part of it. Later messages replace only what comes after."""


@attrs.frozen(eq=False, repr=False)
class RestartMessage(Value):
    """The text since the last `NextMessage` or tool call is void. The core gives it as `TextDiscarded`."""


@attrs.frozen(eq=False, repr=False)
class End(Value):
    """The turn is over: failed if there is an `error`, else cancelled or completed.

    `output` is the CLI's own structured value. `retire` says that the process must not serve another turn.
    During the handshake, an `error` fails the start. Any `stop_reason` but "end" fails the turn, with the core's
    words if there is no `error`.
    """

    error: TurnError | None = None
    cancelled: bool = attrs.field(default=False, kw_only=True)
    output: Any = attrs.field(default=None, kw_only=True)
    retire: bool = attrs.field(default=False, kw_only=True)
    stop_reason: StopReason | None = attrs.field(default=None, kw_only=True, eq=False)


@attrs.frozen(eq=False, repr=False)
class Alarm(Value):
    """Give `frame` to the mapper after `seconds`, unless the turn has ended.

    The clock pauses while a request waits for a person. A new alarm replaces one of the same name, and
    `seconds=None` clears it.
    """

    name: str
    seconds: float | None
    frame: Frame = attrs.field(factory=dict)
