"""Permission rules that make OpenCode ask. Left alone it runs everything, and the last rule that matches wins."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from hagicode import Options

OUTSIDE = "external_directory"
GUARD_MARK = "hagicode-guard"
"""The action of a rule that guard.js gives each agent, to show that it is loaded."""

READING = ("read", "glob", "grep", "lsp")
ROUTINE_1 = ("task", "skill", "todowrite")
ROUTINE_2 = ("subagent", "skill", "todowrite")

_IN_ANY_FOLDER = re.compile(r"\*+/?[^/]*")
_ON_BOTH_LINES = ("edit", "webfetch", "websearch", "*_*", *READING)  # An MCP tool is named SERVER_TOOL.
GATES_1 = ("bash", *_ON_BOTH_LINES)
GATES_2 = ("shell", "execute", *_ON_BOTH_LINES)
_STARRED = frozenset(f"{gate}*" for gate in (*GATES_1, *ROUTINE_1))


class Rule(NamedTuple):
    action: str
    resource: str
    effect: str

    def __deepcopy__(self, memo: object) -> "Rule":
        return self  # The test kit copies the state for every frame.


def subagent_gates(options: Options) -> dict[str, str]:
    """A 1.x subagent inherits only its parent's denials, so these go into the server's configuration.

    The extra star keeps them from replacing the user's rules of the same name, and tells them apart afterwards.
    """
    return {f"{gate}*": "ask" for gate in (*GATES_1, *(ROUTINE_1 if options.ask_always else ()))}


def without_ours(rules: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in rules if not (rule.action in _STARRED and rule[1:] == ("*", "ask"))]


def users_rules(rules: Iterable[Rule], line: int) -> list[Rule]:
    """1.x begins every agent's rules by asking about other folders. That is its habit, and no wish of the user's."""
    own, habit = without_ours(rules), Rule(OUTSIDE, "*", "ask")
    if line == 1 and habit in own:
        own[own.index(habit)] = habit._replace(effect="usual")
    return own


def asking(own: Sequence[Rule], gates: Iterable[str]) -> list[Rule]:
    """Session rules under which an agent with `own` rules asks at each gate, and what it may not do stays denied."""
    rules: list[Rule] = []
    for gate in gates:
        rules.append(Rule(gate, "*", "ask"))
        for found in _within(gate, without_ours(own)):
            rule = found if found.effect == "deny" else found._replace(effect="ask")
            is_first_ask = rule.effect == "ask" and rules[-1] == (gate, "*", "ask")
            if rule != rules[-1] and not is_first_ask:
                rules.append(rule)
    return rules


def acts_unasked(own: Sequence[Rule], gates: Iterable[str]) -> bool:
    """Whether an agent with these rules gets through one of the gates without a request."""
    for gate in gates:
        for rule in reversed(list(_within(gate, own))):
            if rule.effect == "allow" and rule.action != OUTSIDE:
                return True
            if (rule.action, rule.resource) == (gate, "*"):
                break
    return False


def ruling(own: Sequence[Rule], action: str, resource: str) -> Rule:
    """The rule by which OpenCode would decide, if we had added none."""
    fitting = (rule for rule in reversed(own) if _fits(action, rule.action) and _fits(resource, rule.resource))
    return next(fitting, Rule(action, "*", "ask"))


def _fits(text: str, pattern: str) -> bool:
    text, pattern = text.replace("\\", "/"), pattern.replace("\\", "/")
    forms = (pattern, pattern[:-2]) if pattern.endswith(" *") else (pattern,)  # `git *` also means a bare `git`.
    return any(fnmatchcase(text, form.replace("[", "[[]")) for form in forms)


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
