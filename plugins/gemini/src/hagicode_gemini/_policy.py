"""The policy files that make Gemini ask.

They are in the user's tier, where a deny of the user's can still win. `--policy` takes the place of the user's own
files, so those are copied. Of two rules with one priority, that of the earlier file counts.
"""

import json
from collections.abc import Iterable, Iterator

from hagicode import Options
from hagicode.plugin import Frame
from hagicode_gemini._user_rules import SHELL, UserRules, listed

FOLDER = "policies"
READING_TOOLS = ("read_file", "read_many_files", "list_directory", "glob", "grep_search")
_REACHING_OUT = ("google_web_search", "read_mcp_resource", "list_mcp_resources")
_MODES = ("default", "autoEdit", "plan")
# Asking about a subagent refuses it. Its own calls could not be put to a client.
_READING_SUBAGENTS = ("codebase_investigator", "cli_help")
# A rule with a pattern also covers the commands that Gemini deems safe.
_ANY_INPUT = {"argsPattern": "^[{]"}


def policy_files(options: Options, user: UserRules) -> dict[str, bytes]:
    groups = [*(file.rules for file in user.files), user.of_settings] if options.ask_always else []
    asking = [_toml(map(_asking, rules)) for rules in groups if rules]
    contents = [*asking, *(file.content for file in user.files), _toml(_lowest_rules(options, user))]
    return {f"{FOLDER}/{number:04}.toml": content for number, content in enumerate(contents)}


def _asking(rule: Frame) -> Frame:
    if rule.get("decision") == "deny":
        return rule
    has_a_pattern = rule.keys() & {"argsPattern", "commandPrefix", "commandRegex"}
    return {**rule, "decision": "ask_user", **({} if has_a_pattern else _ANY_INPUT)}


def _lowest_rules(options: Options, user: UserRules) -> Iterator[Frame]:
    for name in user.allowed_names:  # It may be a subagent's, which would wait for ever if it had to ask.
        yield {"toolName": _REACHING_OUT, "subagent": name, "decision": "deny", "priority": 0, "modes": _MODES}
    for tool in (*_REACHING_OUT, *((*READING_TOOLS, SHELL, *_READING_SUBAGENTS) if options.ask_always else ())):
        for rule in user.of_extensions:  # Their tier is below ours.
            if {tool, "*"} & set(listed(rule.get("toolName"))) and "mcpName" not in rule:
                yield {**_asking(rule), "toolName": tool, "priority": 0}
        modes = [mode for mode in _MODES if (tool, mode) != (SHELL, "plan")]  # A plan runs no commands.
        yield _asking({"toolName": tool, "priority": 0, "modes": modes})


def _toml(rules: Iterable[Frame]) -> bytes:
    return "".join("[[rule]]\n" + "".join(f"{pair}\n" for pair in _pairs(rule)) for rule in rules).encode()


def _pairs(table: Frame) -> Iterator[str]:
    for key, value in table.items():
        is_table = isinstance(value, dict)
        text = f"{{{', '.join(_pairs(value))}}}" if is_table else json.dumps(value, ensure_ascii=False, default=str)
        yield f"{json.dumps(key, ensure_ascii=False)} = {text}"
