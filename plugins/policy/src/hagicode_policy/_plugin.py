"""The hooks behind `rules=` and `budget=`."""

import contextlib
import weakref
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, TypeVar

import attrs

from hagicode import InvalidOption, Notice, Options, PermissionRequest, Provider
from hagicode.plugin import PluginOption, TurnControl, Verdict, hookimpl
from hagicode_policy import _reach
from hagicode_policy._budget import Budget
from hagicode_policy._meter import Meter
from hagicode_policy._rules import READ_ONLY, READING, Rules

_Value = TypeVar("_Value", Rules, Budget)

_deciders: dict[str, list[Callable[[PermissionRequest], Verdict]]] = {}  # By running turn.
# A session or a lease has one options object for all its turns.
_warned: weakref.WeakValueDictionary[int, Options] = weakref.WeakValueDictionary()


@hookimpl
def describe_options() -> list[PluginOption]:
    rules = 'Lists of rules under allow, ask and deny, such as run(pytest *); or "read-only".'
    budget = "The most tool_calls, tokens and cost for each turn."
    return [
        PluginOption("rules", Mapping[str, Any] | str | Rules, rules, per_lease=True, adjust=_with_rules),
        PluginOption("budget", Mapping[str, Any] | Budget, budget, per_lease=True, adjust=_with_budget),
    ]


def _with_rules(provider: Provider, options: Options) -> Options:
    given = options.plugin_options["rules"]
    if isinstance(given, str) and given.strip().lower() != READING:
        example = '{"allow": ["run(pytest *)"]}'
        raise InvalidOption(f'`rules` is {given[:100]!r}; give "{READING}", or lists such as {example}.')
    rules = READ_ONLY if isinstance(given, str) else _built(Rules, "rules", given)
    _reach.check_rules(provider, rules)
    return attrs.evolve(options, plugin_options={**options.plugin_options, "rules": rules})


def _with_budget(provider: Provider, options: Options) -> Options:
    budget = _built(Budget, "budget", options.plugin_options["budget"])
    _reach.check_budget(provider, budget)
    return attrs.evolve(options, plugin_options={**options.plugin_options, "budget": budget})


def _built(cls: type[_Value], name: str, given: _Value | Mapping[str, Any]) -> _Value:
    if not isinstance(given, Mapping):
        return given
    known = attrs.fields_dict(cls)
    if unknown := [key for key in given if key not in known]:
        raise InvalidOption(f"`{name}` has no key {unknown[0]!r}. It takes: {', '.join(known)}.")
    return cls(**{key: value for key, value in given.items() if value is not None})


@hookimpl
@contextlib.asynccontextmanager
async def around_turn(turn: TurnControl, provider: Provider, options: Options) -> AsyncIterator[None]:
    rules, budget = options.plugin_options.get("rules"), options.plugin_options.get("budget")
    deciders: list[Callable[[PermissionRequest], Verdict]] = []
    if meter := budget and Meter(budget, turn):
        turn.watch(meter.see)
        deciders.append(meter.admit)
    if rules:
        from hagicode_policy._judge import Judge  # noqa: PLC0415  # A budget alone needs no parser.

        deciders.append(Judge(rules, provider, options).decide)
    if id(options) not in _warned and (warning := _reach.warning(provider, rules, budget)):
        _warned[id(options)] = options
        turn.emit(Notice("warning", warning))
    _deciders[turn.id] = deciders
    try:
        yield
    finally:
        del _deciders[turn.id]
    if meter:
        meter.finish()


@hookimpl
def decide_permission(request: PermissionRequest, turn: TurnControl) -> Verdict:
    return next(filter(None, (decide(request) for decide in _deciders[turn.id])), None)
