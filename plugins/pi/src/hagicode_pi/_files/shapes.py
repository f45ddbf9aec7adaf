"""Checks a value against one of `hagicode_pi.types` before it is stored."""

import types
import typing
from collections.abc import Mapping
from typing import Any, Literal

from hagicode import InvalidOption


def check(name: str, value: Any, shape: Any) -> None:
    """Keys that the shape lacks may hold any JSON. The error never shows a value, which may be a key."""
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if typing.is_typeddict(shape) and isinstance(value, Mapping):
        if missing := shape.__required_keys__ - value.keys():
            raise InvalidOption(f"`{name}` lacks {', '.join(sorted(missing))}.")
        hints = typing.get_type_hints(shape)
        for key, item in value.items():
            check(f"{name}.{key}", item, hints.get(key, Any))
    elif isinstance(value, Mapping) and (origin is dict or shape is Any):
        for key, item in value.items():
            check(f"{name}.{key}", item, arguments[1] if arguments else Any)
    elif isinstance(value, list | tuple) and (origin is list or shape is Any):
        for position, item in enumerate(value):
            check(f"{name}[{position}]", item, arguments[0] if arguments else Any)
    elif not _fits(value, shape):
        raise InvalidOption(f"`{name}` must be {_described(shape)}; this {type(value).__name__} is not.")


def _fits(value: Any, shape: Any) -> bool:
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, form) for form in arguments)
    if origin is Literal:
        return value in arguments
    if shape is Any:
        return value is None or any(_fits(value, form) for form in (str, bool, float))
    if shape is float:
        return type(value) in (int, float) and abs(value) < float("inf")
    return type(value) is shape


def _described(shape: Any) -> str:
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if origin is Literal:
        return f"one of {', '.join(arguments)}"
    if origin in (typing.Union, types.UnionType):
        return " or ".join(map(_described, arguments))
    names = {str: "text", bool: "a bool", int: "a whole number", float: "a number", list: "a list", Any: "JSON"}
    return names.get(origin or shape, "a dict")
