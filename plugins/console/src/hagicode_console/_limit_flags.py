"""The flags from `--allow` to `--confine`."""

import functools
import importlib.util
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import click

from hagicode import Provider, Unsupported

confine_flag = click.option("--confine", is_flag=True, help="Use a sandbox, which -o confine={...} can widen.")
_FLAGS = [
    click.option("--allow", multiple=True, metavar="RULE", help="Approve what fits, such as 'run(pytest *)'."),
    click.option("--deny", multiple=True, metavar="RULE", help="Refuse what fits, such as 'edit(*.lock)'."),
    click.option("--max-tokens", type=int, metavar="N", help="Stop a turn that uses more tokens."),
    click.option("--max-cost", type=float, metavar="USD", help="Stop a turn that costs more."),
    click.option("--no-trust-project", is_flag=True, help="Ignore the checkout's own hooks and settings."),
    confine_flag,
]


def limit_flags(function: Callable[..., None]) -> Callable[..., None]:
    """Gives a click command the flags from `--allow` to `--confine`. It gets them as options, in `limits`."""

    @functools.wraps(function)
    def command(
        *,
        allow: tuple[str, ...],
        deny: tuple[str, ...],
        max_tokens: int | None,
        max_cost: float | None,
        no_trust_project: bool,
        confine: bool,
        **others: Any,
    ) -> None:
        limits: dict[str, Any] = {}
        if allow or deny:
            limits["rules"] = {"allow": allow, "deny": deny}
        if (max_tokens, max_cost) != (None, None):
            limits["budget"] = {"tokens": max_tokens, "cost": max_cost}
        if limits:
            require_policy()
        limits |= {"trust_project": False} if no_trust_project else {}
        function(limits=limits | confinement(confine), **others)

    for flag in reversed(_FLAGS):
        flag(command)
    return command


def confinement(is_flagged: bool) -> dict[str, Any]:
    """What `--confine` adds to the limits."""
    if is_flagged and importlib.util.find_spec("hagicode_confine") is None:
        raise Unsupported("--confine needs a plugin. Install hagicode-confine, from plugins/confine of the repository.")
    return {"confine": True} if is_flagged else {}


def require_policy() -> None:
    if importlib.util.find_spec("hagicode_policy") is None:
        raise Unsupported(
            "Rules and budgets need a plugin. Install hagicode-policy, from plugins/policy of the repository."
        )


def with_limits(provider: Provider, options: Mapping[str, Any], limits: Mapping[str, Any]) -> dict[str, Any]:
    """Adds the `limits` of `limit_flags` to `options`. Under `plugin_options`, no provider can shadow them."""
    result = {**options, **{name: value for name, value in limits.items() if name == "trust_project"}}
    for name in limits.keys() & {"rules", "budget", "confine"}:
        added = dict(result.get("plugin_options", {}))
        earlier = added.get(name) if name in attrs.fields_dict(provider.options) else result.pop(name, added.get(name))
        joined = (earlier or True) if name == "confine" else _joined(limits[name], earlier or {})
        result["plugin_options"] = added | {name: joined}
    return result


def _joined(flagged: Mapping[str, Any], earlier: Any) -> Any:
    """All the rules, and the lower of each figure. What is malformed stays, for the plugin to refuse."""
    if isinstance(earlier, str) and earlier.strip().lower() == "read-only":
        earlier = {"allow": ["read-only"], "otherwise": "deny"}
    if not isinstance(earlier, Mapping):
        return earlier
    joined = {**flagged, **{key: value for key, value in earlier.items() if value is not None}}
    for key, value in flagged.items():
        if isinstance(value, tuple) and isinstance(earlier.get(key), list):
            joined[key] = [*value, *earlier[key]]
        elif isinstance(value, int | float) and isinstance(earlier.get(key), int | float):
            joined[key] = min(value, earlier[key])
    return joined


def as_flags(limits: Mapping[str, Any]) -> list[str]:
    """The reverse of `limit_flags`."""
    pairs = [(f"--{name}", rule) for name, rules in limits.get("rules", {}).items() for rule in rules]
    pairs += [(f"--max-{name}", most) for name, most in limits.get("budget", {}).items() if most is not None]
    switches = ["--no-trust-project"] * ("trust_project" in limits) + ["--confine"] * ("confine" in limits)
    return [str(word) for pair in pairs for word in pair] + switches
