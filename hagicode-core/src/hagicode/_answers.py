"""What a caller says to a permission request or a question."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Final

import attrs

from hagicode._events import PermissionRequest, QuestionRequest
from hagicode._value import Value


@attrs.frozen(eq=False, repr=False)
class Allow(Value):
    """Lets this one call run. `input` replaces its input, on providers with the capability `rewrite_input`.

    `reason` goes into `RequestResolved`.
    """

    input: dict[str, Any] | None = None
    reason: str = attrs.field(default="", kw_only=True, eq=False)


@attrs.frozen(eq=False, repr=False)
class Deny(Value):
    """Refuses the call. The model sees `message` where the CLI passes it on; `RequestResolved` has `reason`."""

    message: str = "Permission was not granted."
    reason: str = attrs.field(default="", kw_only=True, eq=False)


class Defer:
    """The type of `defer`."""

    def __call__(self, request: object) -> "Defer":
        return self

    def __repr__(self) -> str:
        return "hagicode.defer"


defer: Final = Defer()
"""As a handler, or returned by one: leaves the request open for `session.answer`."""

Decision = bool | Allow | Deny
Answers = Mapping[str, str | Sequence[str]] | None
PermissionHandler = Callable[[PermissionRequest], Decision | Defer | Awaitable[Decision | Defer]]
QuestionHandler = Callable[[QuestionRequest], Answers | Defer | Awaitable[Answers | Defer]]

Answer = Allow | Deny | dict[str, tuple[str, ...]] | None
"""What a provider gets: a decision, the values for each answered question's text, or `None` for declined."""
