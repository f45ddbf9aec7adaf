"""What a CLI lists: its conversations and its models."""

from typing import TYPE_CHECKING

import attrs

from hagicode._value import Value

if TYPE_CHECKING:
    from datetime import datetime


@attrs.frozen(eq=False, repr=False)
class SessionInfo(Value):
    """A saved conversation. `id` is what `resume` takes. `updated` has a time zone; `None` means unknown."""

    id: str
    title: str = ""
    cwd: str | None = None
    updated: "datetime | None" = None


@attrs.frozen(eq=False, repr=False)
class ModelInfo(Value):
    """A model. `id` is what `model` takes."""

    id: str
    title: str = ""
