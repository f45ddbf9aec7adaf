"""CodeBuddy Code, as `codebuddy --acp`."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import attrs

from hagicode import Notice
from hagicode.plugin import (
    Command,
    End,
    Frame,
    Install,
    Mapped,
    Provider,
    as_dict,
    as_str,
    hookimpl,
    refuse_flags,
)
from hagicode_acp import Ending, Quirks, Tool, handle_question, over_acp
from hagicode_codebuddy._access import FOOTPRINT, ROUTING
from hagicode_codebuddy._catalog import CodeBuddyCatalog
from hagicode_codebuddy._ending import corrected_end, was_denied
from hagicode_codebuddy._mapper import map_event
from hagicode_codebuddy._offline import offline
from hagicode_codebuddy._options import CodeBuddyOptions
from hagicode_codebuddy._rules import asked_by
from hagicode_codebuddy._settings import added_settings, before_each_command, loaded_settings, rules_in
from hagicode_codebuddy._tools import meant_tool
from hagicode_codebuddy._turn import TurnWatch

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_MODE_FLAGS = ["-y", "--dangerously-skip-permissions", "--permission-mode"]
_NO_SNAPSHOT = "CODEBUDDY_DISABLE_SHELL_SNAPSHOT"
_LONGEST_TIMER_MS = 2**31 - 1
_ENDED_BY_A_DENIAL = Notice("warning", "CodeBuddy ended the turn at a denied call, before the model had answered.")


class CodeBuddy(Quirks[CodeBuddyOptions]):
    modes = ("default",)
    unasking_modes = ("acceptEdits", "auto", "bypassPermissions", "fullAccess")
    seconds_after_cancel = 0.8
    loads_new_ids = True  # Its --session-id would continue a conversation of that id, and give no sign of it.

    def __init__(self, options: CodeBuddyOptions) -> None:
        super().__init__(options)
        self._turn = TurnWatch()
        settings = loaded_settings(options)
        self._ask_rules = rules_in(settings, "ask")
        self._unreported_allow_rules = rules_in(settings, "allow") if options.ask_always else []

    async def has_resumed(self, result: Frame, replayed: bool, call: Callable[[str, Frame], Awaitable[Frame]]) -> bool:
        return replayed  # It loads any id.

    def literal(self, text: str) -> str:
        # It sends the file behind an @path to the model.
        return re.sub(r"(?<!\w)@(?=\S)", "@\u200b", super().literal(text))

    def parent(self, update: Frame) -> str | None:
        return as_str(as_dict(update.get("_meta")).get("codebuddy.ai/parentToolCallId")) or None

    def tool(self, tool: Tool) -> Tool:
        meant = meant_tool(tool, self.options)
        cause = asked_by(meant, self._ask_rules, self.options.workdir, ask_always=self.options.ask_always)
        # A call is sent twice: as in progress while its input arrives, then whole, as pending.
        ready = tool.raw.get("status") == "pending"
        return attrs.evolve(meant, name=tool.name, input=tool.input, asked_by=cause, ready=ready)

    def status_text(self, text: str, update: Frame) -> Notice | None:
        meta = as_dict(update.get("_meta"))
        is_its_own = meta.get("codebuddy.ai/contentFilterNotice") or meta.get("codebuddy.ai/hook")
        return Notice("warning", text) if is_its_own else None

    def follow_up(self, ending: Ending, denials: Sequence[str]) -> str | None:
        if not self.options.ask_always or not was_denied(ending.result) or self._turn.a_subagent_asked:
            return None
        reasons = "\n".join(dict.fromkeys(denials))
        return f"A tool call of yours was refused:\n{reasons}\nGo on with the task without it, or say why you cannot."

    def end(self, end: End, ending: Ending) -> End:
        return corrected_end(end, ending, self._turn)

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        if frame.get("method") in ("_codebuddy.ai/command", "_codebuddy.ai/checkpoint") and "id" not in frame:
            return []
        items = self._turn.mapped(as_dict(as_dict(frame.get("params")).get("update")), items)
        if items and isinstance(items[-1], End):
            if was_denied(as_dict(frame.get("result"))) and not items[-1].cancelled:
                items = [*items[:-1], _ENDED_BY_A_DENIAL, items[-1]]
            self._turn = TurnWatch()
        if rules := self._unreported_allow_rules:
            self._unreported_allow_rules = []
            words = f"CodeBuddy's settings allow {', '.join(rules)}. That may run unasked, whatever a rule here says."
            return [Notice("warning", words), *items]
        return items


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="codebuddy",
        title="CodeBuddy Code",
        aliases=["codebuddy-cli"],
        executables=["codebuddy", "codebuddy-cli", "codebuddy-headless"],
        options=CodeBuddyOptions,
        capabilities={
            *("system_prompt", "session_id", "trust_project", "images", "interpret", "stop_reason"),
            *("sessions", "history", "fork", "models", "export"),
        },
        limits={
            "system_prompt": "It goes on the command line, which limits its length.",
            "permissions": "What CodeBuddy's own settings allow runs unasked. Except under rules or a budget, a denied "
            "call ends the turn, and Read, Glob and Grep follow a link out of cwd unasked.",
            "mcp_servers": "CodeBuddy goes on without a server that does not start, and says nothing of it.",
            "questions": "CodeBuddy offers its model no question tool over ACP.",
            "usage": "CodeBuddy reports no token counts over ACP.",
        },
        install=Install("pypi", ["codebuddy-agent-sdk==0.3.274"], "2.163.0", command="codebuddy-headless"),
        settings_paths=[".codebuddy", ".mcp.json"],
        project_code={".codebuddy/settings*.json": r'"(hooks|apiKeyHelper|enable\w*[Mm]cp\w*)"'},
        unasked={
            "run": "commands that its own settings allow",
            "other": "whatever else its own settings allow, and starting a subagent, loading a skill or keeping tasks",
        },
        catalog=CodeBuddyCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
    )
    return over_acp(provider, CodeBuddy)


@hookimpl
def build_command(options: CodeBuddyOptions, scratch: Path) -> Command:
    refuse_flags(options.extra_args, dict.fromkeys(_MODE_FLAGS, "use `permissions` or `mode`"))
    args = ["--acp"]
    if options.system_prompt:
        args.append(f"--append-system-prompt={options.system_prompt}")
    if options.trust_project is not None:
        args.append(f"--setting-sources={'user,project,local' if options.trust_project else 'user'}")
    env = {"CODEBUDDY_API_KEY": options.auth_token} if options.auth_token else {}
    if _NO_SNAPSHOT not in options.env:  # A snapshot of a login shell would replace the caller's PATH.
        env[_NO_SNAPSHOT] = "1"
    if options.tools and "MCP_TOOL_TIMEOUT" not in options.env:  # Else a call ends after an hour.
        env["MCP_TOOL_TIMEOUT"] = str(_LONGEST_TIMER_MS)
    args, files = [*args, *options.extra_args], {}
    if options.auth_token:
        env["CODEBUDDY_ENV_FILE"], files["env.sh"] = str(scratch / "env.sh"), before_each_command(options)
    if settings := added_settings(options):
        args.append(f"--settings={scratch / 'settings.json'}")
        files["settings.json"] = json.dumps(settings)
    return Command(args, env, files)
