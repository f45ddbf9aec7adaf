"""The flags from `--allow` to `--no-trust-project`."""

import functools
from collections.abc import Callable
from typing import Any

import click

from hagicode_console._limits import Limits

_FLAGS = [
    click.option("--allow", multiple=True, metavar="RULE", help="Approve what fits, such as 'run(pytest *)'."),
    click.option("--deny", multiple=True, metavar="RULE", help="Refuse what fits, such as 'edit(*.lock)'."),
    click.option("--max-tokens", type=int, metavar="N", help="Stop a turn that uses more tokens."),
    click.option("--max-cost", type=float, metavar="USD", help="Stop a turn that costs more."),
    click.option("--no-trust-project", is_flag=True, help="Ignore the checkout's own hooks and settings."),
]


def limit_flags(function: Callable[..., None]) -> Callable[..., None]:
    """Gives a click command the flags from `--allow` to `--no-trust-project`, and passes them on as `limits`."""

    @functools.wraps(function)
    def command(
        *,
        allow: tuple[str, ...],
        deny: tuple[str, ...],
        max_tokens: int | None,
        max_cost: float | None,
        no_trust_project: bool,
        **others: Any,
    ) -> None:
        rules = {"allow": allow, "deny": deny} if allow or deny else None
        budget = None if max_tokens is max_cost is None else {"tokens": max_tokens, "cost": max_cost}
        function(limits=Limits(rules, budget, False if no_trust_project else None), **others)

    for flag in reversed(_FLAGS):
        flag(command)
    return command


def as_flags(limits: Limits) -> list[str]:
    """The reverse of `limit_flags`."""
    rules, budget = limits.rules, limits.budget
    pairs: list[tuple[str, object]] = []
    if rules:
        pairs += [("--allow", rule) for rule in rules.allow] + [("--deny", rule) for rule in rules.deny]
    if budget:
        pairs += [("--max-tokens", budget.tokens), ("--max-cost", budget.cost)]
    words = [str(word) for pair in pairs if pair[1] is not None for word in pair]
    return words + ["--no-trust-project"] * (limits.trust_project is False)
