"""The permission rules in the user's `config.toml`. Kimi 2.1 reads them, and then applies none."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

from hagicode import Options
from hagicode.plugin import Frame, as_dict, as_dicts, as_str
from hagicode_acp import Tool
from hagicode_kimi._calls import command_as_far_as_told
from hagicode_kimi._home import read_config, users_home

_PARTLY_KEPT = (
    "Kimi does not apply your own rules in its config.toml. They are kept for the calls that it asks about, "
    "and so not for reads, fetches, or edits inside a Git repository."
)
_FILE_TOOLS = ("Write", "Edit", "Read", "ReadMediaFile")


@attrs.frozen
class _Rule:
    decision: str
    tool: str
    subject: str


class UserRules:
    def __init__(self, env: Mapping[str, str], options: Options) -> None:
        self._folder, self._home = options.workdir, users_home(env)
        self._rules: list[_Rule] = []
        self.warning: str | None = None
        try:
            config = read_config(env, options)
        except FileNotFoundError:
            return
        except (OSError, ValueError) as error:
            self.warning = f"Your own rules in Kimi's config.toml cannot be read, and are not kept: {error}"
            return
        self._rules = [rule for rule in _rules_in(as_dict(config.get("permission"))) if rule.decision != "allow"]
        self.warning = _PARTLY_KEPT if self._rules else None

    def applied_to(self, tool: Tool) -> Tool:
        fits = [(rule.decision, self._fits(rule, tool)) for rule in self._rules if _matches(tool.name, rule.tool)]
        if ("deny", True) in fits:
            return attrs.evolve(tool, is_forbidden=True)
        return attrs.evolve(tool, asked_by="user") if any(fit is not False for _, fit in fits) else tool

    def _fits(self, rule: _Rule, tool: Tool) -> bool | None:
        """`None` where Kimi tells too little of the call."""
        if not rule.subject:
            return True
        pattern, is_negated = rule.subject.removeprefix("!"), rule.subject.startswith("!")
        if tool.name == "Bash":
            command = command_as_far_as_told(tool)
            fits = _matches(command, pattern) != is_negated
            return fits if tool.command or not command.endswith("…") or (fits and not is_negated) else None
        if tool.name in _FILE_TOOLS and tool.paths:
            patterns = [pattern.lower(), self._whole(pattern)]
            return any(_matches(self._whole(path), patterns) != is_negated for path in tool.paths)
        return None

    def _whole(self, path: str) -> str:
        expanded = self._home + path[1:] if path.startswith("~/") else path
        return Path(os.path.normpath(self._folder / expanded)).as_posix().lower()


def _matches(text: str, patterns: str | list[str]) -> bool:
    """A star also stands for slashes and line breaks: the doubt goes to the user's deny or ask."""
    from wcmatch import fnmatch  # noqa: PLC0415  # Most users have no rules.

    flags = fnmatch.BRACE | fnmatch.EXTMATCH | fnmatch.DOTMATCH | fnmatch.FORCEUNIX
    given = [patterns] if isinstance(patterns, str) else patterns
    return fnmatch.fnmatch(text, [pattern.replace("**/", "*") for pattern in given], flags=flags, limit=0)


def _rules_in(section: Frame) -> Iterator[_Rule]:
    for key in ("rules", "deny", "ask"):
        listed = section.get(key)
        for entry in as_dicts(listed if isinstance(listed, list) else [listed]):
            decision, pattern = as_str(entry.get("decision")) if key == "rules" else key, as_str(entry.get("pattern"))
            if tool := as_str(entry.get("tool")):
                yield _Rule(decision.lower(), tool, as_str(entry.get("match")) or pattern)
            else:
                tool, _, rest = pattern.strip().partition("(")
                yield _Rule(decision.lower(), tool, rest.removesuffix(")"))
