"""`-o KEY=VALUE`: text from the command line, read by the annotations of a provider's options class."""

import difflib
import json
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import attrs

from hagicode import InvalidOption, Options, Provider
from hagicode.plugin import plugin_options
from hagicode_console._limit_flags import require_policy

_Shape = Literal["text", "choice", "true|false", "integer", "number", "list", "mapping", "json", "python"]

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_NOTHING = ("none", "null")
_HINTS: dict[_Shape, str] = {"list": "=ITEM...", "mapping": ".NAME=VALUE"}


def _forms(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    return typing.get_args(annotation) if is_union else (annotation,)


def _main_form(annotation: Any) -> Any:
    return next(form for form in _forms(annotation) if form is not types.NoneType)


def _item_form(annotation: Any) -> Any:
    form = _main_form(annotation)
    arguments = [argument for argument in typing.get_args(form) if argument is not ...]
    return arguments[-1] if arguments else str


def _shape(annotation: Any) -> _Shape:
    form = _main_form(annotation)
    base = typing.get_origin(form) or form
    plain: dict[Any, _Shape] = {bool: "true|false", int: "integer", float: "number", Literal: "choice"}
    if base in (Callable, object):
        return "python"
    if base in plain:
        return plain[base]
    if base is Any or attrs.has(base):
        return "json"
    if isinstance(base, type) and issubclass(base, Iterable) and base is not str:
        if issubclass(base, Mapping):
            return "mapping"
        return "python" if _shape(_item_form(annotation)) == "python" else "list"
    return "text"


class _Setting(NamedTuple):
    type: Any
    help: str
    default: Any = None


def _all_settings(provider: Provider) -> dict[str, _Setting]:
    """The provider's own, the common ones, and then those of plugins."""
    fields = sorted(attrs.fields(provider.options), key=lambda field: field.name in attrs.fields_dict(Options))
    settings = {field.name: _Setting(field.type, field.metadata.get("help", ""), field.default) for field in fields}
    for option in plugin_options():
        settings.setdefault(option.name, _Setting(option.type, option.help))
    settings["plugin_options"] = _Setting(object, "")  # Each has a key of its own here.
    return settings


def _fields(provider: Provider) -> dict[str, _Setting]:
    return {name: setting for name, setting in _all_settings(provider).items() if _shape(setting.type) != "python"}


def describe_settings(provider: Provider) -> list[tuple[str, str]]:
    """Each option's form and help, the provider's own first."""
    rows = []
    for name, field in _fields(provider).items():
        shape = _shape(field.type)
        form = "|".join(map(str, typing.get_args(_main_form(field.type)))) if shape == "choice" else shape.upper()
        is_plain = isinstance(field.default, str | int | float)
        default = f" Default: {str(field.default).lower() if shape == 'true|false' else field.default}." * is_plain
        rows.append((name + _HINTS.get(shape, f"={form}"), field.help + default))
    return rows


def parse_settings(provider: Provider, settings: Sequence[str]) -> dict[str, Any]:
    """No error repeats a value, which may be a key."""
    fields = _fields(provider) if settings else {}
    values: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        name, _, member = key.strip().partition(".")
        name = name.lower().replace("-", "_")
        if not equals:
            raise InvalidOption(f"-o takes KEY=VALUE. `hagicode run {provider.name} --help` lists the keys.")
        if name not in fields:
            if name in ("rules", "budget"):
                require_policy()
            raise InvalidOption(_unknown(provider, name, fields))
        try:
            values[name] = _merged(fields[name].type, values.get(name), member, text)
        except (ValueError, RecursionError) as error:
            raise InvalidOption(f"-o {name} {error}.") from None
    return values


def _unknown(provider: Provider, name: str, fields: Iterable[str]) -> str:
    if name in _all_settings(provider):
        return f"The option {name!r} takes Python objects, so it works only in the library."
    close = difflib.get_close_matches(name, list(fields), n=1)
    remedy = f"Did you mean {close[0]!r}?" if close else f"`hagicode run {provider.name} --help` lists them."
    return f"{provider.name} has no option {name!r}. {remedy}"


def _merged(annotation: Any, earlier: Any, member: str, text: str) -> Any:
    if _shape(annotation) == "true|false" and (member or text.lstrip().startswith("{")):  # Such as confine={...}.
        annotation = next((form for form in _forms(annotation) if _shape(form) == "mapping"), annotation)
        earlier = earlier if isinstance(earlier, Mapping) else None
    shape = _shape(annotation)
    if shape == "mapping":
        is_word = str in _forms(annotation) and not member and "=" not in text and not text.lstrip().startswith("{")
        if isinstance(earlier, str) or (is_word and earlier is not None):
            raise ValueError("takes either one word or members, not both")
        if is_word:  # Such as rules=read-only.
            return text
        if not member and text.lstrip().startswith("{"):
            return {**(earlier or {}), **_json(text)}
        if not member:
            member, equals, text = text.partition("=")
            if not equals:
                raise ValueError("takes NAME=VALUE or a JSON object")
        return {**(earlier or {}), member: _value(_item_form(annotation), text)}
    if member:
        raise ValueError("has no members, so leave out the dot")
    if shape == "list":
        items = _json(text) if text.lstrip().startswith("[") else [_value(_item_form(annotation), text)]
        return [*(earlier or ()), *items]
    return _value(annotation, text)


def _value(annotation: Any, text: str) -> Any:
    shape, word = _shape(annotation), text.strip().lower()
    if shape in ("text", "choice"):  # The options class checks a choice.
        return text
    if word in _NOTHING and types.NoneType in _forms(annotation):
        return None
    if shape in ("true|false", "integer", "number"):
        try:
            return _TRUTH[word] if shape == "true|false" else int(word) if shape == "integer" else float(word)
        except (KeyError, ValueError):
            if len({*_forms(annotation)} - {types.NoneType}) > 1:
                return text
            wanted = {"true|false": "true or false", "integer": "a whole number", "number": "a number"}
            raise ValueError(f"takes {wanted[shape]}") from None
    try:
        return _json(text)
    except ValueError:
        if _main_form(annotation) is Any:
            return text
        raise


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"is not valid JSON: {error.msg} at character {error.pos + 1}") from None
