"""The value of `confine=`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from hagicode import InvalidOption
from hagicode_confine._hosts import AllowList

PathName = str | os.PathLike[str]


def _text(value: object, name: str) -> str:
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(text, str) or not text or "\0" in text:
        raise InvalidOption(f"`confine`: `{name}` takes text that is not empty; this {type(value).__name__} is not.")
    return text


@attrs.frozen(kw_only=True)
class Confinement:
    """What a confined process gets besides its workspace.

    `read` and `write` are paths, `hosts` are names such as `*.example.com` or `localhost:5432`, and `env` names the
    host's variables to pass on. `home` is the folder to keep the private home in.
    """

    read: Sequence[PathName] = ()
    write: Sequence[PathName] = ()
    hosts: Sequence[str] = ()
    env: Sequence[str] = ()
    home: PathName | None = None

    def __attrs_post_init__(self) -> None:
        for name in ("read", "write", "hosts", "env"):
            values = getattr(self, name)
            if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
                raise InvalidOption(f"`confine`: `{name}` must be a list.")
            object.__setattr__(self, name, tuple(_text(value, name) for value in values))
        if self.home is not None:
            object.__setattr__(self, "home", _text(self.home, "home"))
        if any("=" in name for name in self.env):
            raise InvalidOption("`confine`: `env` takes only names. Give values with the `env` option of the call.")
        AllowList(self.hosts)


Wanted = bool | Confinement | Mapping[str, Any]


def confinement_of(value: Wanted | None) -> Confinement | None:
    if value is None or isinstance(value, bool):
        return Confinement() if value else None
    if isinstance(value, Confinement):
        return value
    known = attrs.fields_dict(Confinement)
    if not isinstance(value, Mapping):
        raise InvalidOption(f"`confine` must be True, False, or a mapping with some of: {', '.join(known)}.")
    if unknown := [name for name in value if name not in known]:
        raise InvalidOption(f"`confine` has no {unknown[0]!r}. It takes: {', '.join(known)}.")
    return Confinement(**value)
