"""Rules, a budget, `trust_project` and `confine`, and how two sets of them combine. Their plugins are optional."""

import contextlib
import importlib.util
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from hagicode import InvalidOption, Options, UnknownProvider, Unsupported
from hagicode.plugin import load_provider

if TYPE_CHECKING:
    from hagicode_confine import Confinement
    from hagicode_policy import Budget, Rules

_Value = TypeVar("_Value")

_OF_PLUGINS = ("rules", "budget", "confine")
_STRICTNESS = (None, "ask", "deny")


def _package(name: str, what_needs: str) -> Any:
    if importlib.util.find_spec(f"hagicode_{name}") is None:
        raise Unsupported(f"{what_needs} a plugin. Install hagicode-{name}, from plugins/{name} of the repository.")
    return importlib.import_module(f"hagicode_{name}")


def _policy_package() -> Any:
    return _package("policy", "Rules and budgets need")


def _built(cls: type[_Value], name: str, given: object, example: str) -> _Value:
    if isinstance(given, cls):
        return given
    if not isinstance(given, Mapping):
        raise InvalidOption(f"`{name}` must be like {example}.")
    known = attrs.fields_dict(cls)  # type: ignore[arg-type]
    for key in given.keys() - known.keys():
        raise InvalidOption(f"`{name}` has no key {key!r}. It takes: {', '.join(known)}.")
    return cls(**{key: value for key, value in given.items() if value is not None})


def _rules(given: Any) -> "Rules | None":
    if isinstance(given, str) and given.strip().lower() == "read-only":
        given = _policy_package().READ_ONLY
    example = '{"deny": ["fetch(*)"]}, or "read-only"'
    return None if given is None else _built(_policy_package().Rules, "rules", given, example)


def _budget(given: Any) -> "Budget | None":
    return None if given is None else _built(_policy_package().Budget, "budget", given, '{"tokens": 200000}')


def _confinement(given: Any) -> "Confinement | None":
    if given is None or given is False:
        return None
    cls: type[Confinement] = _package("confine", "`confine` needs").Confinement
    return _built(cls, "confine", {} if given is True else given, 'True, or {"hosts": ["example.com"]}')


def _trust(given: Any) -> bool | None:
    return None if given is None else Options(trust_project=given).trust_project


def _plugin_options(options: Mapping[str, Any]) -> Mapping[str, Any]:
    return Options(plugin_options=given).plugin_options if (given := options.get("plugin_options")) else {}


@attrs.frozen
class Limits:
    """Takes what the options of these names take, and checks it at once."""

    rules: "Rules | None" = attrs.field(default=None, converter=_rules)
    budget: "Budget | None" = attrs.field(default=None, converter=_budget)
    trust_project: bool | None = attrs.field(default=None, converter=_trust)
    confine: "Confinement | None" = attrs.field(default=None, converter=_confinement)

    @classmethod
    def taken_from(cls, provider: str, options: Mapping[str, Any]) -> tuple["Limits", dict[str, Any]]:
        """The limits in a session's keywords, and the others. A provider's own option of such a name is no limit."""
        rest, added = dict(options), dict(_plugin_options(options))
        names = [name for name in (*_OF_PLUGINS, "trust_project") if rest.get(name) is not None]
        if set(_OF_PLUGINS).intersection(names):
            with contextlib.suppress(UnknownProvider):  # A Temporal client need not have it.
                own = attrs.fields_dict(load_provider(provider, rest.get("plugins") or ())[0].options)
                names = [name for name in names if name not in own or name == "trust_project"]
        limits = cls(**{n: added.pop(n, None) for n in _OF_PLUGINS}).plus(cls(**{n: rest.pop(n) for n in names}))
        rest.pop("plugin_options", None)
        return limits, rest | ({"plugin_options": added} if added else {})

    def put_into(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """`options` hold no limits. Under `plugin_options`, no option of a provider's can shadow these."""
        result = dict(options)
        if added := {name: value for name in _OF_PLUGINS if (value := getattr(self, name))}:
            result["plugin_options"] = {**_plugin_options(options), **added}
        return result | ({} if self.trust_project is None else {"trust_project": self.trust_project})

    def plus(self, other: "Limits") -> "Limits":
        """For two from one author: all their rules, the lower of each figure, and distrust before trust.

        If either is confined, the result is: with the grants of the first that has any.
        """
        rules, budget = self.rules or other.rules, self.budget or other.budget
        if self.rules and other.rules:
            pair = (self.rules, other.rules)
            lists = {name: [rule for one in pair for rule in getattr(one, name)] for name in ("allow", "ask", "deny")}
            otherwise = max((one.otherwise for one in pair), key=_STRICTNESS.index)
            rules = _rules(
                {name: list(dict.fromkeys(rules)) for name, rules in lists.items()} | {"otherwise": otherwise}
            )
        if self.budget and other.budget:
            mine, theirs = attrs.asdict(self.budget), attrs.asdict(other.budget)
            budget = _budget({name: _least(mine[name], theirs[name]) for name in mine})
        confined = [one.confine for one in (self, other) if one.confine]
        confine = next((one for one in confined if one != type(one)()), bool(confined))
        return Limits(rules, budget, _least(self.trust_project, other.trust_project), confine)

    def within(self, other: "Limits") -> "Limits":
        """For a task under shared limits: like `plus`, but neither's rules get round the other's `otherwise`."""
        if self.rules and other.rules and other.rules.otherwise:
            for rule in (rule for rule in self.rules.allow if rule not in other.rules.allow):
                raise InvalidOption(
                    f'A task allows {rule}, but the rules for all tasks have otherwise="{other.rules.otherwise}". '
                    "Allow it there too, or leave it out."
                )
        return self._under(other).plus(other._under(self))

    def _under(self, other: "Limits") -> "Limits":
        if not (self.rules and other.rules and other.rules.otherwise):
            return self
        mine, theirs = self.rules, other.rules
        allow = [rule for rule in mine.allow if rule in theirs.allow]
        # A request that is put to a handler can be approved.
        refused = [rule for rule in mine.ask if theirs.otherwise == "deny" and rule not in theirs.ask]
        ask = [rule for rule in mine.ask if rule not in refused]
        return attrs.evolve(self, rules=attrs.evolve(mine, allow=allow, ask=ask, deny=[*mine.deny, *refused]))


def _least(*values: Any) -> Any:
    return min((value for value in values if value is not None), default=None)
