"""Decides a request by the rules. A command with any shell syntax counts as unknown."""

import os
import re
import shlex

from hagicode import Allow, Deny, Options, PermissionRequest, Provider
from hagicode.plugin import Verdict, guarded_name
from hagicode_policy._patterns.commands import UNKNOWN, CommandPattern
from hagicode_policy._patterns.mcp import McpPattern
from hagicode_policy._patterns.paths import PathPattern, Places
from hagicode_policy._patterns.stars import Fit
from hagicode_policy._patterns.urls import UrlPattern, address_of
from hagicode_policy._rules import READING, Rule, Rules, parsed


class Judge:
    def __init__(self, rules: Rules, provider: Provider, options: Options) -> None:
        self._rules, self._provider, self._folder = rules, provider, options.workdir
        self._places = Places(str(self._folder), os.path.expanduser("~"))

    def decide(self, request: PermissionRequest) -> Verdict:
        rules = self._rules
        for rule in parsed(rules.deny):
            if self._fit(rule, request)[0] is Fit.YES:
                return Deny(f"The rule {rule.text} refuses this.", reason=rule.text)
        if any(self._fit(rule, request)[0] for rule in parsed([*rules.deny, *rules.ask])):
            return "ask"
        for rule in parsed([*rules.allow, *["read(**)"] * (READING in rules.allow)]):
            if self._fit(rule, request)[1]:
                return Allow(reason=rule.text)
        return Deny("No rule allows this.", reason='otherwise="deny"') if rules.otherwise == "deny" else rules.otherwise

    def _fit(self, rule: Rule, request: PermissionRequest) -> tuple[Fit, bool]:
        match rule.pattern:
            case CommandPattern() as pattern if request.kind == "execute":
                if not re.fullmatch(r"[\w./-][\w ./:,+-]*", request.command or ""):
                    return pattern.catches([UNKNOWN]), False
                words = shlex.split(request.command or "")
                return pattern.catches(words), pattern.allows(words)
            case PathPattern() as pattern if rule.action == request.kind.replace("search", "read"):
                paths = [os.path.realpath(os.path.join(request.cwd or self._folder, path)) for path in request.paths]
                if not paths:
                    return Fit.MAYBE, False
                is_caught = any(pattern.catcher(self._places)(path, False) for path in paths)
                is_guarded = rule.action == "edit" and any(guarded_name(self._provider, self._folder, p) for p in paths)
                is_allowed = not is_guarded and all(pattern.allows(path, False, self._places) for path in paths)
                return Fit.YES if is_caught else Fit.NO, is_allowed
            case UrlPattern() as pattern if request.uses_network:
                address = address_of(request.url)
                return pattern.catches(address), address is not None and pattern.allows(address)
            case McpPattern() as pattern if server := request.mcp_server:
                tool = request.mcp_tool
                return pattern.catches(server, tool), tool is not None and pattern.allows(server, tool)
        return Fit.NO, False
