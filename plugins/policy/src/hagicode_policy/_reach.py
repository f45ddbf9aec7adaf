"""How far rules and a budget reach on one provider: what is refused at once, and what is only warned of."""

from typing import get_args

from hagicode import Provider, Unsupported
from hagicode.plugin import Action, Capability
from hagicode_policy._budget import Budget
from hagicode_policy._rules import READING, Rules, parsed

_CALLS: dict[Action, str] = {
    "run": "commands",
    "edit": "edits",
    "read": "reads",
    "fetch": "fetches and web searches",
    "mcp": "MCP tools",
}


def check_rules(provider: Provider, rules: Rules) -> None:
    _require(provider, "permissions", "`rules`", "It does not ask before it acts.")
    for rule in parsed([*rules.deny, *rules.ask, *rules.allow]):
        _require_asking(provider, rule.action, f"the rule {rule.text}")
    for action in provider.never_asks if rules.otherwise else ():
        if action != "read" or READING not in rules.allow:
            _require_asking(provider, action, f'rules with otherwise="{rules.otherwise}"')


def check_budget(provider: Provider, budget: Budget) -> None:
    _require(provider, "permissions", "`budget`", "It does not ask before it acts.")
    if budget.tokens is not None:
        _require(provider, "live_usage", "a budget of `tokens`", "It reports no usage while a turn runs.")
    if budget.cost is not None:
        _require(provider, "live_cost", "a budget of `cost`", "It reports no cost while a turn runs.")
    if budget.tool_calls is not None:
        _require_asking(provider, "run", "a budget of `tool_calls`")
        _require_asking(provider, "edit", "a budget of `tool_calls`")


def _require(provider: Provider, capability: Capability, what: str, why: str) -> None:
    if capability not in provider.capabilities:
        reason = provider.limits.get(capability, why)
        raise Unsupported(
            f"{provider.name} does not support {what}. {reason} Leave it out, or choose another provider."
        )


def _require_asking(provider: Provider, action: Action, what: str) -> None:
    if action in provider.never_asks:
        raise Unsupported(
            f"{provider.name} never asks about {_CALLS[action]}, so it cannot keep {what}. "
            "Leave that out, or choose another provider."
        )


def warning(provider: Provider, rules: Rules | None, budget: Budget | None) -> str | None:
    """Names the calls that get past these rules or this budget."""
    if not (relevant := _relevant(rules, budget)):
        return None
    if provider.unasked is None:
        gap = f"{provider.name} has not said which calls it runs unasked."
    else:
        unasked = {action: f"all {_CALLS[action]}" for action in provider.never_asks} | dict(provider.unasked)
        if not (named := [phrase for action, phrase in unasked.items() if action in relevant]):
            return None
        gap = f"{provider.name} still runs these unasked: {'; '.join(dict.fromkeys(named))}."
    effects = ["No rule sees them."] * bool(rules) + ["The budget cannot hold them back."] * bool(budget)
    return " ".join([gap, *effects])


def _relevant(rules: Rules | None, budget: Budget | None) -> set[str]:
    if budget or (rules and rules.otherwise):
        return {*get_args(Action), "other"}
    if rules is None:
        return set()
    actions: set[str] = {rule.action for rule in parsed([*rules.deny, *rules.ask, *rules.allow])}
    if READING in rules.allow:
        actions |= {"read", "run"}
    if any(rule.action == "read" for rule in parsed([*rules.deny, *rules.ask])):
        actions.add("run")  # Commands read too.
    return actions | {"other"} if actions else actions
