"""How a CLI reaches its model: through an endpoint that it is pointed at, or with its own login."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs
from attrs import field

from hagicode._options import Options
from hagicode._value import Value

Dialect = Literal["anthropic", "chat", "responses", "gemini"]


@attrs.frozen(eq=False, repr=False)
class Route(Value):
    """Where a CLI is to send its model calls. `url` has no `/v1`, and no slash at its end."""

    url: str
    key: str = field(repr=False)
    api: Dialect


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Pointing(Value):
    """What makes a CLI use a `Route`: variables, files for a private folder, and changes to the session's options."""

    env: Mapping[str, str | None] = field(factory=dict, repr=False)
    files: Mapping[str, str] = field(factory=dict, repr=False)
    options: Mapping[str, Any] = field(factory=dict, repr=False)


@attrs.frozen(eq=False, repr=False)
class Routing(Value):
    """The dialects that a CLI speaks, its default first, and how it is pointed at an endpoint.

    `point` gets the session's options, whose `model` is the endpoint's own name, and the folder for its `files`.
    The options that an endpoint `replaces` are refused beside one, and so is a missing `model` if it `needs_model`.
    """

    dialects: Sequence[Dialect]
    point: Callable[[Route, Any, Path], Pointing]
    replaces: Sequence[str] = field(default=(), kw_only=True)
    needs_model: bool = field(default=False, kw_only=True)


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Footprint(Value):
    """What a CLI needs when a plugin walls it off from the machine.

    To use its own login, it needs the vendor's `hosts`, the variables `login_env`, and `login_files` of the home.
    `adjust` gives the options for running inside, as with its own sandbox switched off.
    `placeholders` are guarded paths of the workspace that, where they are absent, the CLI must find as blank files.
    """

    hosts: Sequence[str] = ()
    login_env: Sequence[str] = ()
    login_files: Sequence[str] = ()
    adjust: Callable[[Any], Options] | None = None
    placeholders: Sequence[str] = ()
