"""How an option is declared and checked."""

import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import attrs

from hagicode._errors import InvalidOption


def option(help: str, *, secret: bool = False, per_lease: bool = False) -> dict[str, Any]:
    """Metadata for an `attrs.field` of an options class.

    A `secret` is kept out of errors and recordings; give its field `repr=False` too.
    A `per_lease` option may change without a new process.
    """
    return {"help": help, "secret": secret, "per_lease": per_lease}


def refuse_flags(extra_args: Iterable[str], reasons: Mapping[str, str]) -> None:
    """Raises `InvalidOption` for each flag of `reasons` in `extra_args`, also in the form `--flag=value`."""
    flags = dict.fromkeys(argument.partition("=")[0] for argument in extra_args)
    if refused := [f"{flag} ({reasons[flag]})" for flag in flags if flag in reasons]:
        raise InvalidOption(f"`extra_args` cannot hold {', '.join(refused)}.")


def normalized(name: str, annotation: Any, value: Any) -> Any:
    """`value` in the form that `annotation` describes: paths as text, lists as tuples, choices in their own case."""
    try:
        return _normalize(annotation, value)
    except TypeError:
        choices = [choice for form in _forms(annotation) for choice in _choices(form)]
        if choices:
            raise InvalidOption(f"`{name}` is {value!r}; use one of: {', '.join(map(str, choices))}.") from None
        wanted = " or ".join(_describe(form) for form in _forms(annotation))
        # The value is left out: it may be a key.
        raise InvalidOption(f"`{name}` must be {wanted}; this {type(value).__name__} is not.") from None


def _forms(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    return typing.get_args(annotation) if is_union else (annotation,)


def _choices(form: Any) -> tuple[Any, ...]:
    return typing.get_args(form) if typing.get_origin(form) is Literal else ()


def _describe(form: Any) -> str:
    base = typing.get_origin(form) or form
    names: dict[Any, str] = {
        Any: "anything",
        types.NoneType: "None",
        Callable: "a function",
        str: "text",
        float: "a number",
    }
    if base in names:
        return names[base]
    if isinstance(base, type) and issubclass(base, Iterable):
        inner = " or ".join(map(_describe, _forms(typing.get_args(form)[-1 if issubclass(base, Mapping) else 0])))
        return f"a mapping of names to {inner}" if issubclass(base, Mapping) else f"a list of {inner}"
    return f"a {getattr(base, '__name__', base)}"


def _normalize(annotation: Any, value: Any) -> Any:
    for form in _forms(annotation):
        try:
            return _normalize_as(form, value)
        except TypeError:
            continue
    raise TypeError


def _normalize_as(form: Any, value: Any) -> Any:
    base, arguments = typing.get_origin(form) or form, typing.get_args(form)
    if base is Literal:
        for choice in arguments:
            if str(choice).lower() == str(value).strip().lower() and value is not None:
                return choice
    elif base is Any or not isinstance(base, type):
        return value
    elif base is str and isinstance(value, str | os.PathLike):
        return os.fspath(value)
    elif base in (int, float):
        if isinstance(value, base | int) and not isinstance(value, bool):
            return value
    elif issubclass(base, Mapping) and arguments:
        if isinstance(value, Mapping):
            return {_normalize(arguments[0], key): _normalize(arguments[1], item) for key, item in value.items()}
    elif issubclass(base, Iterable) and arguments:
        if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
            return tuple(_normalize(arguments[0], item) for item in value)
    elif isinstance(value, base):
        return value
    elif attrs.has(base) and isinstance(value, Mapping):
        return base(**value)
    raise TypeError
