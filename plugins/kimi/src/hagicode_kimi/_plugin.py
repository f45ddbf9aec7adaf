"""Kimi Code, as `kimi acp`."""

from collections.abc import Awaitable, Callable

import attrs

from hagicode import TurnError
from hagicode.plugin import (
    Command,
    End,
    Failure,
    Frame,
    Install,
    Provider,
    as_dict,
    as_dicts,
    as_str,
    hookimpl,
    parse_frame,
)
from hagicode_acp import Ending, Quirks, Tool, handle_question, map_event, over_acp
from hagicode_kimi._offline import offline
from hagicode_kimi._options import KimiOptions

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]


class Kimi(Quirks[KimiOptions]):
    modes = ("default",)

    async def has_resumed(self, result: Frame, replayed: bool, call: Callable[[str, Frame], Awaitable[Frame]]) -> bool:
        # Kimi 2.1 goes on in the conversation's first folder, whatever `cwd` says.
        query: Frame = {"cwd": str(self.options.workdir)}
        while True:
            page = await call("session/list", query)
            if any(session.get("sessionId") == self.options.resume for session in as_dicts(page.get("sessions"))):
                return True
            if not page.get("nextCursor"):
                raise Failure("session_not_found", "That conversation belongs to another folder; give it as `cwd`")
            query = {**query, "cursor": page["nextCursor"]}

    def tool(self, tool: Tool) -> Tool:
        if tool.raw.get("status") in ("completed", "failed"):
            return tool
        # Until the call ends its content is its input, as JSON that is still arriving.
        input = tool.input or as_dict(parse_frame(tool.output))
        paths = tool.paths or (as_str(input.get("path")),)
        return attrs.evolve(tool, input=input, paths=paths, ready=bool(input), output="")

    def end(self, end: End, ending: Ending) -> End:
        # After a failed model call Kimi 2.1 just stops, also when tools ran before it.
        if end == End() and not (ending.spoke_last or ending.declined_last or ending.is_command):
            return End(
                TurnError("model", "Kimi stopped without an answer, which is how it reports a failed model call")
            )
        return end


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="kimi",
        title="Kimi Code",
        aliases=["kimi-cli"],
        executables=["kimi", "kimi-cli"],
        options=KimiOptions,
        capabilities={"questions", "images", "interpret"},
        limits={
            "resume": "Only in the folder where the conversation began.",
            "interpret": "Commands run, but `@path` stays text.",
            "trust_project": "Kimi has no switch for a project's own settings.",
            "usage": "Kimi reports no token counts over ACP.",
        },
        install=Install("npm", ["@moonshot-ai/kimi-code@2.1.0"], "2.1.0"),
        settings_paths=[".kimi-code", ".mcp.json"],
        offline=offline,
    )
    return over_acp(provider, Kimi)


@hookimpl
def build_command(options: KimiOptions) -> Command:
    return Command(["acp", *options.extra_args])
