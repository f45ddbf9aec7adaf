"""CodeBuddy Code, as `codebuddy --acp`."""

import re
from collections.abc import Awaitable, Callable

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
from hagicode_acp import Ending, Quirks, Tool, handle_question, map_event, over_acp
from hagicode_codebuddy._ending import corrected_end
from hagicode_codebuddy._offline import offline
from hagicode_codebuddy._options import CodeBuddyOptions
from hagicode_codebuddy._turn import TurnWatch

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_MODE_FLAGS = ["-y", "--dangerously-skip-permissions", "--permission-mode"]
_LONGEST_TIMER_MS = 2**31 - 1


class CodeBuddy(Quirks[CodeBuddyOptions]):
    modes = ("default",)
    seconds_after_cancel = 0.8

    def __init__(self, options: CodeBuddyOptions) -> None:
        super().__init__(options)
        self._turn = TurnWatch()

    async def has_resumed(self, result: Frame, replayed: bool, call: Callable[[str, Frame], Awaitable[Frame]]) -> bool:
        return replayed  # It loads any id.

    def literal(self, text: str) -> str:
        # It sends the file behind an @path to the model.
        return re.sub(r"(?<!\w)@(?=\S)", "@\u200b", super().literal(text))

    def parent(self, update: Frame) -> str | None:
        return as_str(as_dict(update.get("_meta")).get("codebuddy.ai/parentToolCallId")) or None

    def tool(self, tool: Tool) -> Tool:
        # A call is sent twice: as in progress while its input arrives, then whole, as pending.
        return attrs.evolve(tool, ready=tool.raw.get("status") == "pending")

    def status_text(self, text: str, update: Frame) -> Notice | None:
        meta = as_dict(update.get("_meta"))
        is_its_own = meta.get("codebuddy.ai/contentFilterNotice") or meta.get("codebuddy.ai/hook")
        return Notice("warning", text) if is_its_own else None

    def end(self, end: End, ending: Ending) -> End:
        return corrected_end(end, ending, self._turn)

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        if frame.get("method") in ("_codebuddy.ai/command", "_codebuddy.ai/checkpoint") and "id" not in frame:
            return []
        items = self._turn.mapped(as_dict(as_dict(frame.get("params")).get("update")), items)
        if items and isinstance(items[-1], End):
            self._turn = TurnWatch()
        return items


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="codebuddy",
        title="CodeBuddy Code",
        aliases=["codebuddy-cli"],
        executables=["codebuddy", "codebuddy-cli", "codebuddy-headless"],
        options=CodeBuddyOptions,
        capabilities={"system_prompt", "trust_project", "images", "interpret", "stop_reason"},
        limits={
            "system_prompt": "It goes on the command line, which limits its length.",
            "permissions": "A denied call ends the turn.",
            "mcp_servers": "CodeBuddy goes on without a server that does not start, and says nothing of it.",
            "questions": "CodeBuddy offers its model no question tool over ACP.",
            "usage": "CodeBuddy reports no token counts over ACP.",
        },
        install=Install("pypi", ["codebuddy-agent-sdk==0.3.274"], "2.163.0", command="codebuddy-headless"),
        settings_paths=[".codebuddy", ".mcp.json"],
        offline=offline,
    )
    return over_acp(provider, CodeBuddy)


@hookimpl
def build_command(options: CodeBuddyOptions) -> Command:
    refuse_flags(options.extra_args, dict.fromkeys(_MODE_FLAGS, "use `permissions` or `mode`"))
    args = ["--acp"]
    if options.system_prompt:
        args.append(f"--append-system-prompt={options.system_prompt}")
    if options.trust_project is not None:
        args.append(f"--setting-sources={'user,project,local' if options.trust_project else 'user'}")
    env = {"CODEBUDDY_API_KEY": options.auth_token} if options.auth_token else {}
    if options.tools and "MCP_TOOL_TIMEOUT" not in options.env:  # Else a call ends after an hour.
        env["MCP_TOOL_TIMEOUT"] = str(_LONGEST_TIMER_MS)
    return Command([*args, *options.extra_args], env)
