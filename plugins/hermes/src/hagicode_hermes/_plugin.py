"""Hermes Agent, as `hermes acp`."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from hagicode import Event, Notice
from hagicode.plugin import (
    Alarm,
    Command,
    End,
    Frame,
    Install,
    Mapped,
    Provider,
    RestartMessage,
    as_str,
    hookimpl,
)
from hagicode_acp import AcpCatalog, Ending, Quirks, Tool, handle_question, map_event, over_acp
from hagicode_hermes._access import FOOTPRINT, ROUTING
from hagicode_hermes._ending import by_the_frames, by_the_log, may_be_failure
from hagicode_hermes._log import TurnLog
from hagicode_hermes._managed import asking_setup
from hagicode_hermes._offline import offline
from hagicode_hermes._options import HermesOptions
from hagicode_hermes._recordings import upgrade_recording
from hagicode_hermes._tools import corrected_tool

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_RECONNECTING = Notice("retry", "The model's stream broke in a tool call, so the message starts again.")
# stderr is another pipe, so what Hermes logged before its result may reach us after it.
_WAIT_FOR_THE_LOG = Alarm("log", 0.5, {"method": "_hagicode/log_is_read"})


class Hermes(Quirks[HermesOptions]):
    modes = ("default",)
    unasking_modes = ("accept_edits", "dont_ask")
    resume_methods = ("session/load",)  # session/resume answers an unknown id with a new conversation.
    mcp_transports = ("http",)
    request_seconds = 60
    usage_adds_up = True
    reads_every_chunk = True
    model_drops_servers = True

    def __init__(self, options: HermesOptions) -> None:
        super().__init__(options)
        self._log = TurnLog()
        self._ending: Ending | None = None
        self._held_end: End | None = None

    async def has_resumed(self, result: Frame, replayed: bool, call: Callable[[str, Frame], Awaitable[Frame]]) -> bool:
        return bool(result)

    def status_text(self, text: str, update: Frame) -> Notice | None:
        if text.startswith("\n\n⚠ Connection dropped mid tool-call"):
            return _RECONNECTING
        return Notice("warning", text.strip()) if text.startswith("\n\n⚠ Stream stalled mid tool-call") else None

    def opening(self, text: str) -> str:
        return text.lstrip("\n")  # It sets each later message off with blank lines.

    def may_be_error(self, text: str) -> bool:
        return may_be_failure(text)

    def tool(self, tool: Tool) -> Tool:
        return corrected_tool(tool)

    def end(self, end: End, ending: Ending) -> End:
        self._ending = None if ending.error or ending.is_command or end.cancelled else ending
        return by_the_frames(end, ending)

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        if "stderr" in frame:
            notice = self._log.read(as_str(frame["stderr"]))
            return [*filter(None, [notice]), *(self._release() if self._log.exit_reason else [])]
        if frame == _WAIT_FOR_THE_LOG.frame:
            return self._release()
        match items:
            case [*rest, End() as end] if self._ending:
                self._held_end = end
                return [*rest, *(self._release() if self._log.exit_reason else [_WAIT_FOR_THE_LOG])]
            case [*_, End()]:
                self._log.clear()
            case [Notice() as notice] if notice == _RECONNECTING:
                return [RestartMessage(), notice]
        return items

    def _release(self) -> list[Mapped]:
        if self._held_end is None or self._ending is None:
            return []
        end = by_the_log(self._held_end, self._ending, self._log)
        self._held_end = self._ending = None
        self._log.clear()
        return [end]


class HermesCatalog(AcpCatalog[HermesOptions]):
    def replayed_prompt(self, chunks: list[str]) -> Event | None:
        if chunks[0].startswith("[CONTEXT COMPACTION"):
            return Notice("compaction", "The conversation was compacted.")
        return super().replayed_prompt(chunks)


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="hermes",
        title="Hermes Agent",
        aliases=["hermes-cli"],
        executables=["hermes", "hermes-cli"],
        options=HermesOptions,
        capabilities={
            *("system_prompt", "images", "interpret", "usage", "stop_reason"),
            *("sessions", "history", "fork", "models"),
        },
        limits={
            "permissions": "Hermes asks about edits and about commands that it deems dangerous. The rest runs unasked: "
            "terminal, process, execute_code, read_file, search_files, session_search, vision_analyze, memory, "
            "skill_manage, its web, browser and MCP tools, and the edits of a subagent (delegate_task). "
            "The model is not told why a call was denied.",
            "live_usage": "Hermes reports usage only when a turn ends.",
            "system_prompt": "A resumed conversation keeps the one that it began with.",
            "stop_reason": "It is read from Hermes's log on stderr.",
            "tools": "Hermes gives a call 300 s, and takes no other limit over ACP.",
            "questions": "Hermes offers its model no question tool over ACP.",
            "interpret": "Commands run, but `@path` stays text.",
            "trust_project": "Hermes has no switch for a project's own settings.",
            "history": "Turns that a compaction replaced are gone.",
            "export": "Hermes keeps all conversations in one database, and has no import.",
        },
        install=Install("pypi", ["hermes-agent[acp,mcp]==0.19.0"], "0.19.0"),
        settings_paths=[".hermes"],
        unasked={
            "run": "commands that it does not deem dangerous, and Python scripts",
            "edit": "a subagent's edits",
            "read": "every read and search",
            "fetch": "every fetch and web search",
            "mcp": "every MCP tool",
            "other": "changes to its own memory and skills",
        },
        never_asks=["run", "read", "fetch", "mcp"],
        idle_seconds=24 * 60 * 60,
        maps_stderr=True,
        catalog=HermesCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
        upgrade_recording=upgrade_recording,
    )
    return over_acp(provider, Hermes)


@hookimpl
def build_command(options: HermesOptions, scratch: Path) -> Command:
    asking = asking_setup(options, scratch)
    env = dict(asking.env)
    if options.system_prompt:
        env["HERMES_ENVIRONMENT_HINT"] = options.system_prompt  # Hermes adds it to its system prompt as it is.
    return Command(["acp", *options.extra_args], env, asking.files)
