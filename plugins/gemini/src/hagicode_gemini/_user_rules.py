"""The user's own rules. Gemini does not say which one made it ask, so they are matched here too."""

import contextlib
import fnmatch
import itertools
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs

from hagicode import Options
from hagicode.plugin import Frame, as_dicts, as_int, as_str
from hagicode_gemini._settings import SYSTEM_FOLDER, Settings

SHELL = "run_shell_command"
_ALIASES = {"ShellTool": SHELL, "search_file_content": "grep_search"}
_NOT_PLANNING = ["default", "autoEdit", "yolo"]


def listed(value: object) -> list[str]:
    return [as_str(item) for item in (value if isinstance(value, list) else [value])]


@attrs.frozen
class PolicyFile:
    path: Path
    content: bytes
    rules: Sequence[Frame] = ()
    problem: str = ""


def _read(path: Path) -> PolicyFile:
    content = path.read_bytes()
    try:
        return PolicyFile(path, content, as_dicts(tomllib.loads(content.decode("utf-8-sig")).get("rule")))
    except (ValueError, RecursionError) as error:
        return PolicyFile(path, content, problem=str(error))


def _files_at(places: Iterable[Path]) -> Iterator[PolicyFile]:
    for place in places:
        with contextlib.suppress(OSError, ValueError):
            for path in sorted(place.iterdir()) if place.is_dir() else [place]:
                if path.suffix == ".toml" and path.is_file():
                    yield _read(path)


def _places(flag: str, setting: str, options: Options, settings: Settings) -> list[Path]:
    """The flag takes the setting's place."""
    values = [value for name, value in itertools.pairwise(options.extra_args) if name == flag]
    values += [arg.removeprefix(f"{flag}=") for arg in options.extra_args if arg.startswith(f"{flag}=")]
    given = [path.strip() for value in values for path in value.split(",")]
    return [settings.path(path) for path in given or settings.words(setting, of_every_layer=True)]


def _rules_of_settings(settings: Settings) -> Iterator[Frame]:
    """With the priorities that Gemini gives them."""
    for tool in settings.words("tools.exclude", of_every_layer=True):
        yield {"toolName": tool, "decision": "deny", "priority": 400}
    for tool in settings.words("tools.confirmationRequired"):
        yield {"toolName": _ALIASES.get(tool, tool), "decision": "ask_user", "priority": 350}
    lists: dict[str, Frame] = {"allowed": {"priority": 300}, "core": {"priority": 250, "modes": _NOT_PLANNING}}
    for name, more in lists.items():
        for entry in settings.words(f"tools.{name}"):
            tool, _, prefix = entry.removesuffix(")").partition("(")
            tool = _ALIASES.get(tool, tool)
            is_narrowed = tool == SHELL and bool(prefix)
            yield {"toolName": tool, "decision": "allow", **more, **({"commandPrefix": prefix} if is_narrowed else {})}
            if is_narrowed and name == "allowed":
                yield {"toolName": SHELL, "decision": "deny", "priority": 290}
    if settings.get("tools.core") is not None:
        yield {"toolName": "*", "decision": "deny", "priority": 240, "modes": _NOT_PLANNING}
    for server in settings.words("mcp.allowed"):
        yield {"toolName": "*", "mcpName": server, "decision": "allow", "priority": 100, "modes": _NOT_PLANNING}


def _by_priority(rules: Iterable[Frame]) -> list[Frame]:
    return sorted(rules, key=lambda rule: -(as_int(rule.get("priority")) or 0))


def _rules_at(places: Iterable[Path]) -> list[Frame]:
    return _by_priority(rule for file in _files_at(places) for rule in file.rules)


class UserRules:
    def __init__(self, options: Options, settings: Settings) -> None:
        paths = _places("--policy", "policyPaths", options, settings)
        self.files = list(_files_at(paths or [settings.folder / "policies"]))
        self.of_settings = list(_rules_of_settings(settings))
        extensions = _rules_at(sorted(settings.folder.glob("extensions/*/policies")))
        self.of_extensions = [rule for rule in extensions if rule.get("decision") != "allow"]  # As Gemini has it.
        admin_paths = _places("--admin-policy", "adminPolicyPaths", options, settings)
        own = _by_priority([*(rule for file in self.files for rule in file.rules), *self.of_settings])
        self.of_the_admin = _rules_at([SYSTEM_FOLDER / "policies", *admin_paths])
        self._all = [*self.of_the_admin, *own, *self.of_extensions]

    @property
    def restrict_anything(self) -> bool:
        return any(rule.get("decision") != "allow" for rule in self._all)

    @property
    def allowed_names(self) -> list[str]:
        allowing = [rule for rule in self._all if rule.get("decision") == "allow"]
        return sorted({name for rule in allowing for name in listed(rule.get("toolName")) if name})

    def decision(self, mode: str, tool: str, server: str | None, inputs: Sequence[Frame]) -> str | None:
        """That of the first rule that fits one of `inputs`. Where that cannot be told, only a rule that asks fits."""
        for rule in self._all:
            if _covers(rule, mode, tool, server):
                fits = _fits(rule, inputs)
                if fits or (fits is None and rule.get("decision") == "ask_user"):
                    return as_str(rule.get("decision"))
        return None


def _covers(rule: Frame, mode: str, tool: str, server: str | None) -> bool:
    if mode not in listed(rule.get("modes") or mode) or "subagent" in rule or rule.get("interactive") is False:
        return False
    if "mcpName" in rule and (server is None or rule["mcpName"] not in ("*", server)):
        return False
    names = [tool, tool.removeprefix(f"mcp_{server}_")] if "mcpName" in rule else [tool]
    patterns = [_ALIASES.get(pattern, pattern) for pattern in listed(rule.get("toolName"))]
    return any(fnmatch.fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _fits(rule: Frame, inputs: Sequence[Frame]) -> bool | None:
    if "toolAnnotations" in rule:
        return None
    if prefixes := rule.get("commandPrefix"):
        commands = [as_str(input.get("command")) for input in inputs]
        return any(re.match(rf"{re.escape(prefix)}(\s|$)", text) for prefix in listed(prefixes) for text in commands)
    regex = as_str(rule.get("commandRegex"))
    if not (pattern := f'\0"command":"(?:{regex})' if regex else as_str(rule.get("argsPattern"))):
        return True
    try:
        return any(re.search(pattern, _as_gemini_writes(input)) for input in inputs) if inputs else None
    except re.error:  # It is JavaScript's.
        return None


def _as_gemini_writes(input: Frame) -> str:
    pairs = (f'\0"{key}":{json.dumps(input[key], ensure_ascii=False)}\0' for key in sorted(input))
    return "{" + ",".join(pairs) + "}"
