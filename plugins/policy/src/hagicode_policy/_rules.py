"""The value of `rules=`, and how one rule is written."""

import functools
import re
from collections.abc import Sequence
from typing import Final, Literal

import attrs

from hagicode import InvalidOption
from hagicode.plugin import Action
from hagicode_policy._patterns.commands import CommandPattern
from hagicode_policy._patterns.mcp import McpPattern
from hagicode_policy._patterns.paths import PathPattern
from hagicode_policy._patterns.urls import UrlPattern

READING: Final = "read-only"
"""As an allow rule: reads inside the session's folder, by a tool or by a command that only reads."""

Pattern = CommandPattern | PathPattern | UrlPattern | McpPattern

_MOST_CHARACTERS = 1000
_KINDS: dict[Action, tuple[type[Pattern], str]] = {
    "run": (CommandPattern, "run(pytest *)"),
    "edit": (PathPattern, "edit(src/**)"),
    "read": (PathPattern, "read(*.pem)"),
    "fetch": (UrlPattern, "fetch(*.example.com)"),
    "mcp": (McpPattern, "mcp(github.create_issue)"),
}


@attrs.frozen
class Rule:
    text: str
    action: Action
    pattern: Pattern


@functools.lru_cache(maxsize=4096)
def parse_rule(text: str) -> Rule:
    """Raises a `ValueError` that says what is wrong, and gives an example."""
    name, _, rest = text.partition("(")
    action = next((action for action in _KINDS if action == name.strip().lower()), None)
    if action is None:
        examples = ", ".join(example for _, example in _KINDS.values())
        raise ValueError(f"it does not start with run, edit, read, fetch or mcp. Examples: {examples}")
    build, example = _KINDS[action]
    try:
        if len(text) > _MOST_CHARACTERS:
            raise ValueError(f"it is longer than {_MOST_CHARACTERS} characters")
        if odd := re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", text):
            raise ValueError(f"character {odd.start() + 1} is not printable")
        if not rest.endswith(")"):
            raise ValueError(f"`{')' if '(' in text else '('}` is missing after character {len(text)}")
        if not (inner := rest[:-1].strip()):
            raise ValueError("its brackets are empty")
        if re.search(rf"\)[\s,;]*({'|'.join(_KINDS)})\(", inner):
            raise ValueError("it holds several rules; give each by itself")
        return Rule(text, action, build(inner))
    except ValueError as error:
        raise ValueError(f"{error}. Example: {example}") from None


def _checked(name: str, texts: object) -> tuple[str, ...]:
    if not isinstance(texts, list | tuple):
        raise InvalidOption(f'The rules\' `{name}` must be a list, such as ["run(pytest *)"], not {_shown(texts)}.')
    for index, text in enumerate(texts):
        try:
            if not isinstance(text, str):
                raise ValueError("it is not text. Example: run(pytest *)")
            if text.strip().lower() != READING:
                parse_rule(text.strip())
            elif name != "allow":
                raise ValueError("it can only be allowed. Example: read(*.pem)")
        except ValueError as error:
            raise InvalidOption(f"The rule {name}[{index}], {_shown(text)}, is not valid: {error}.") from None
    return tuple(READING if text.strip().lower() == READING else text.strip() for text in texts)


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 100 else f"{text[:100]}..."


@attrs.frozen
class Rules:
    """Deny beats ask, which beats allow. What fits no rule gets `otherwise`, or else is left to `permissions`."""

    allow: Sequence[str] = ()
    ask: Sequence[str] = ()
    deny: Sequence[str] = ()
    otherwise: Literal["ask", "deny"] | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        for name in ("allow", "ask", "deny"):
            object.__setattr__(self, name, _checked(name, getattr(self, name)))
        if self.otherwise not in (None, "ask", "deny"):
            raise InvalidOption(f'The rules\' `otherwise` is {_shown(self.otherwise)}; use "ask", "deny" or None.')

    def plus(self, *, allow: Sequence[str] = (), ask: Sequence[str] = (), deny: Sequence[str] = ()) -> "Rules":
        """These rules, and more."""
        more = Rules(allow, ask, deny)
        return attrs.evolve(
            self, allow=(*self.allow, *more.allow), ask=(*self.ask, *more.ask), deny=(*self.deny, *more.deny)
        )


def parsed(texts: Sequence[str]) -> list[Rule]:
    return [parse_rule(text) for text in texts if text != READING]


READ_ONLY: Final = Rules(allow=[READING], otherwise="deny")
"""May read inside the session's folder, and nothing else."""
