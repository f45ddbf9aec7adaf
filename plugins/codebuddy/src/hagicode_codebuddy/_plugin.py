"""CodeBuddy Code, as `codebuddy --acp`."""

import re
from collections.abc import Awaitable, Callable

import attrs

from hagicode import TurnError
from hagicode.plugin import (
    Command,
    End,
    Frame,
    Install,
    Mapped,
    Provider,
    as_dict,
    as_int,
    as_str,
    hookimpl,
    kind_of_status,
    parse_frame,
    refuse_flags,
)
from hagicode_acp import Ending, Quirks, Tool, handle_question, map_event, over_acp
from hagicode_codebuddy._offline import offline
from hagicode_codebuddy._options import CodeBuddyOptions

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_MODE_FLAGS = ["-y", "--dangerously-skip-permissions", "--permission-mode"]


class CodeBuddy(Quirks[CodeBuddyOptions]):
    modes = ("default",)
    seconds_after_cancel = 0.8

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

    def end(self, end: End, ending: Ending) -> End:
        meta = as_dict(ending.result.get("_meta"))
        if meta.get("codebuddy.ai/outcome") == "PERMISSION_DENIED":  # A refusal ends its turn, as cancelled.
            return End()
        if not (report := as_str(meta.get("codebuddy.ai/errorMessage"))):
            return end
        data = as_dict(as_dict(parse_frame(report)).get("data"))
        failure = ending.failure(as_str(data.get("message")) or as_str(data.get("details")) or report)
        status = as_int(data.get("statusCode"))
        return End(TurnError(kind_of_status(status), failure.message) if status else failure)

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        is_for_its_editor = frame.get("method") in ("_codebuddy.ai/command", "_codebuddy.ai/checkpoint")
        return [] if is_for_its_editor and "id" not in frame else items


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="codebuddy",
        title="CodeBuddy Code",
        aliases=["codebuddy-cli"],
        executables=["codebuddy", "codebuddy-cli", "codebuddy-headless"],
        options=CodeBuddyOptions,
        capabilities={"system_prompt", "trust_project", "images", "interpret"},
        limits={
            "system_prompt": "It goes on the command line, which limits its length.",
            "permissions": "A denied call ends the turn.",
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
    return Command([*args, *options.extra_args], env)
