"""Permission rules that make OpenCode ask. Left alone it runs everything, and the last rule that matches wins."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

_OUTSIDE = "external_directory"
_IN_ANY_FOLDER = re.compile(r"\*+/?[^/]*")
_ON_BOTH_LINES = ("edit", "webfetch", "websearch", "*_*")  # An MCP tool is named SERVER_TOOL.
GATES_1 = ("bash", *_ON_BOTH_LINES)
GATES_2 = ("shell", "execute", *_ON_BOTH_LINES)

SUBAGENT_GATES = tuple(f"{gate}*" for gate in GATES_1)
"""A 1.x subagent inherits only its parent's denials, so these go into the server's configuration. The extra star
keeps them from replacing the user's rules of the same name, and tells them apart afterwards."""


class Rule(NamedTuple):
    action: str
    resource: str
    effect: str


def asking(own: Sequence[Rule], gates: Iterable[str]) -> list[Rule]:
    """Session rules under which an agent with `own` rules asks at each gate, and what it may not do stays denied."""
    rules: list[Rule] = []
    for gate in gates:
        rules.append(Rule(gate, "*", "ask"))
        for found in _within(gate, (rule for rule in own if rule.action not in SUBAGENT_GATES)):
            # Leave to enter a folder runs nothing, and OpenCode needs it for its own long tool outputs.
            rule = found._replace(effect="ask") if found.effect == "allow" and found.action != _OUTSIDE else found
            if rule != rules[-1]:
                rules.append(rule)
    return rules


def acts_unasked(own: Sequence[Rule], gates: Iterable[str]) -> bool:
    """Whether an agent with these rules gets through one of the gates without a request."""
    for gate in gates:
        for rule in reversed(list(_within(gate, own))):
            if rule.effect == "allow" and rule.action != _OUTSIDE:
                return True
            if (rule.action, rule.resource) == (gate, "*"):
                break
    return False


def is_denied(own: Sequence[Rule], action: str, resource: str) -> bool:
    effects = [rule.effect for rule in own if fnmatchcase(action, rule.action) and fnmatchcase(resource, rule.resource)]
    return effects[-1:] == ["deny"]


def restricts_paths(rules: Iterable[Rule]) -> bool:
    """Whether a rule holds back files by where they are, as `secrets/*` does and `**/*.env` does not."""
    on_files = (rule for rule in rules if any(fnmatchcase(action, rule.action) for action in ("read", "edit")))
    return any(rule.effect != "allow" and not _IN_ANY_FOLDER.fullmatch(rule.resource) for rule in on_files)


def _within(gate: str, rules: Iterable[Rule]) -> Iterator[Rule]:
    """The rules that bear on `gate`, narrowed to it."""
    for rule in rules:
        if fnmatchcase(gate, rule.action):
            yield rule._replace(action=gate)
        elif fnmatchcase(rule.action, gate):
            yield rule
