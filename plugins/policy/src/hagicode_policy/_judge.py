"""Decides a request by the rules."""

import os
from collections.abc import Sequence

from hagicode import Allow, Deny, Options, PermissionRequest, Provider
from hagicode.plugin import HOST_SERVER, Verdict, guarded_name
from hagicode_policy._files import File
from hagicode_policy._patterns.commands import CommandPattern, base_name
from hagicode_policy._patterns.mcp import McpPattern
from hagicode_policy._patterns.paths import PathPattern, Places, below
from hagicode_policy._patterns.stars import Fit
from hagicode_policy._patterns.urls import UrlPattern
from hagicode_policy._rules import READING, Rule, Rules, parsed
from hagicode_policy._shell import git
from hagicode_policy._shell.parsing import Command
from hagicode_policy._survey import Survey
from hagicode_policy._wants import Fetch, Mcp, Run, Want, Wants, wants_of

_Catch = tuple[Fit, str | None]
"""With the file by which a folder was caught."""
_FREE: _Catch = (Fit.NO, None)


class Judge:
    def __init__(self, rules: Rules, provider: Provider, options: Options) -> None:
        self._rules, self._provider, self._folder = rules, provider, options.workdir
        self._allow, self._ask, self._deny = parsed(rules.allow), parsed(rules.ask), parsed(rules.deny)
        self._may_read = READING in rules.allow
        home = options.env.get("HOME") or os.path.expanduser("~")
        self._places = Places(str(self._folder), os.path.realpath(home))
        self._survey = Survey()

    def decide(self, request: PermissionRequest) -> Verdict:
        try:
            return self._decide(request)
        finally:
            self._survey = Survey()  # The disk changes between calls.

    def _decide(self, request: PermissionRequest) -> Verdict:
        wants, is_in_doubt = wants_of(request, self._provider, self._places), False
        for rule in self._deny:
            fit, held = self._catch(rule, wants)
            if fit is Fit.YES:
                return Deny(self._refusal(rule, held), reason=rule.text)
            is_in_doubt |= fit is Fit.MAYBE
        must_ask = is_in_doubt or any(self._catch(rule, wants)[0] for rule in self._ask)
        is_closed = self._rules.otherwise == "deny" and not _is_exempt(request, wants)
        if must_ask and not is_closed:
            return "ask"
        # Where all else is denied, one part that may be asked about must not bring the others before the handler.
        grounds = [self._grounds(want, self._ask if must_ask else ()) for want in wants.sure]
        if grounds and all(grounds):
            return "ask" if must_ask else Allow(reason=", ".join(dict.fromkeys(t for ts in grounds for t in ts)))
        if is_closed:
            return Deny(self._general_refusal(wants), reason='otherwise="deny"')
        return "ask" if self._rules.otherwise == "ask" and not _is_exempt(request, wants) else None

    # Deny and ask rules.

    def _catch(self, rule: Rule, wants: Wants) -> _Catch:
        sure = max((self._catch_one(rule, want) for want in wants.sure), key=_by_fit, default=_FREE)
        if not sure[0] and any(self._catch_one(rule, want)[0] for want in wants.possible):
            return Fit.MAYBE, None
        return sure

    def _catch_one(self, rule: Rule, want: Want) -> _Catch:
        match rule.pattern, want:
            case CommandPattern() as pattern, Run():
                return max((_catch_command(pattern, command) for command in want.line.commands), default=Fit.NO), None
            case PathPattern() as pattern, Run():
                return self._catch_files(pattern, [file for file in want.files if file.action == rule.action])
            case PathPattern() as pattern, File() if want.action == rule.action:
                return self._catch_files(pattern, [want])
            case UrlPattern() as pattern, Fetch():
                return pattern.catches(want.address), None
            case McpPattern() as pattern, Mcp():
                return pattern.catches(want.server, want.tool), None
        return _FREE

    def _catch_files(self, pattern: PathPattern, files: Sequence[File]) -> _Catch:
        if not files:
            return _FREE
        catches, unknown = pattern.catcher(self._places), (Fit.YES if pattern.is_everything else Fit.MAYBE, None)
        found = (self._survey.search(file, catches) if file.targets else unknown for file in dict.fromkeys(files))
        return max(found, key=_by_fit)

    # Allow rules. Each method gives the rules that cover all of what is wanted, or none.

    def _grounds(self, want: Want, asking: Sequence[Rule]) -> list[str]:
        if isinstance(want, Run):
            return self._grounds_to_run(want, asking)
        if asked := [rule.text for rule in asking if self._catch_one(rule, want)[0] is Fit.YES]:
            return asked
        if isinstance(want, File):
            return self._grounds_to_touch(want)
        for rule in self._allow:
            match rule.pattern, want:
                case UrlPattern() as urls, Fetch(address) if address and urls.allows(address):
                    return [rule.text]
                case McpPattern() as tools, Mcp(server, tool) if server and tool and tools.allows(server, tool):
                    return [rule.text]
        return []

    def _grounds_to_touch(self, file: File) -> list[str]:
        grounds = []
        guarded = file.action == "edit" and self._guarded_names(file)
        for target in file.targets:
            is_folder = os.path.isdir(target)
            if is_folder and file.action == "edit":  # It may hold files that run code later.
                return []
            fitting = (
                rule.text
                for rule in self._allow
                if rule.action == file.action
                and isinstance(rule.pattern, PathPattern)
                and rule.pattern.allows(target, is_folder, self._places)
                and all(map(rule.pattern.names, guarded or ()))
            )
            is_readable = self._may_read and file.action == "read" and below(target, self._places.folder) is not None
            grounds.append(READING if is_readable else next(fitting, ""))
        return grounds if all(grounds) else []

    def _guarded_names(self, file: File) -> list[str]:
        names = (guarded_name(self._provider, self._folder, path) for path in {file.written, *file.targets} if path)
        return list(filter(None, names))

    def _grounds_to_run(self, run: Run, asking: Sequence[Rule]) -> list[str]:
        asks = [(rule.text, rule.pattern) for rule in asking if isinstance(rule.pattern, CommandPattern)]
        if run.line.flaw or not run.is_inside:
            return [text for text, pattern in asks if pattern.is_everything]
        grounds = []
        for at, command in enumerate(run.line.commands):
            if command.is_script:  # The rule for its shell covers it.
                continue
            found = self._rule_for(command) or [text for text, ask in asks if _catch_command(ask, command) is Fit.YES]
            if not found and self._may_read and (effect := run.effects[at]).only_reads:
                found = [READING] * all(self._grounds(file, asking) for file in effect.files)
            if not found:
                return []
            grounds += found
        return grounds

    def _rule_for(self, command: Command) -> list[str]:
        for rule in self._allow:
            if isinstance(rule.pattern, CommandPattern) and _allows(rule.pattern, command):
                return [rule.text]
        return []

    # What the model is told.

    def _refusal(self, rule: Rule, held: str | None) -> str:
        if held is None:
            return f"The rule {rule.text} denies this."
        name = below(held, self._places.folder) or held
        return f"The rule {rule.text} denies this, since the folder holds {name}. Name files or folders without it."

    def _general_refusal(self, wants: Wants) -> str:
        flaws = [
            want.line.flaw or "it runs outside the working folder" * (not want.is_inside)
            for want in wants.sure
            if isinstance(want, Run)
        ]
        why = f": {flaws[0]}" if any(flaws) else ""
        reading = f"{READING} (reading inside the working folder, also with cat, head, ls, find, grep, rg or sed -n)"
        allowed = ", ".join(reading if text == READING else text for text in self._rules.allow) or "nothing"
        return f"No rule allows this{why}. The rules allow {allowed}."


def _by_fit(catch: _Catch) -> Fit:
    return catch[0]


def _catch_command(pattern: CommandPattern, command: Command) -> Fit:
    fit = pattern.catches(command.words)
    if fit is not Fit.YES and base_name(command.words[0]) == "git":  # `git -C sub push` is a push.
        return max(fit, pattern.catches(["git", *git.subcommand(command.words[1:])]))
    return fit


def _allows(pattern: CommandPattern, command: Command) -> bool:
    if pattern.allows(command.words):
        return True
    launcher = command.launcher
    return launcher is not None and (pattern.is_exact or pattern.names(command.words)) and _allows(pattern, launcher)


def _is_exempt(request: PermissionRequest, wants: Wants) -> bool:
    """From `otherwise`: the caller's own tools, and the CLI's that touch nothing, such as its to-do list."""
    is_idle = request.asked_by == "host" and not wants.sure and not wants.possible
    return is_idle or request.mcp_server == HOST_SERVER
