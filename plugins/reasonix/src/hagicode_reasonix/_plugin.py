"""Reasonix, as `reasonix acp`."""

from hagicode import Event, Unsupported
from hagicode.plugin import Command, Install, Provider, hookimpl
from hagicode_acp import AcpCatalog, handle_question, map_event, over_acp
from hagicode_reasonix._access import FOOTPRINT, ROUTING
from hagicode_reasonix._offline import offline
from hagicode_reasonix._options import ReasonixOptions
from hagicode_reasonix._quirks import Reasonix

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_ITS_RULES = "the user's or the checkout's rules allow"


class ReasonixCatalog(AcpCatalog[ReasonixOptions]):
    def replayed_prompt(self, chunks: list[str]) -> Event | None:
        typed = [chunk for chunk in chunks if not chunk.startswith("<session-context")]
        return super().replayed_prompt(typed) if typed else None


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="reasonix",
        title="Reasonix",
        executables=["reasonix"],
        options=ReasonixOptions,
        capabilities={
            *("questions", "interpret", "usage", "live_usage", "live_cost", "stop_reason"),
            *("history", "models"),
        },
        limits={
            "permissions": "Except under `allow`, commands run in its sandbox, which needs bubblewrap on Linux. "
            "These run unasked, also outside `cwd`: read_file, view_image, bash commands that it deems read-only, "
            "and through use_capability its other reading tools, web_fetch and remember. So does what its own rules "
            "allow. A `Deny` message does not reach the model.",
            "live_cost": "Only for a model that has a price in US dollars.",
            "questions": "An answer is exactly one offered label; anything else declines, which ends the turn.",
            "interpret": "Commands run, but `@path` stays text.",
            "tools": "Reasonix ends a call after its `mcp_call_timeout_seconds`, which is 300 unless set.",
            "images": "Reasonix takes no images over ACP.",
            "trust_project": "Reasonix has no switch for a project's own settings.",
            "sessions": "A new Reasonix process lists none of the saved conversations, over ACP or by its command.",
            **dict.fromkeys(("fork", "export"), "Reasonix has no call for it, and its files are in a binary format."),
        },
        install=Install("npm", ["reasonix@1.38.11"], "1.38.11", needs=["bwrap"]),
        unasked={
            "run": f"commands that it deems read-only, such as cat, or that {_ITS_RULES}",
            "edit": f"edits that {_ITS_RULES}",
            "mcp": f"MCP tools that call themselves read-only, or that {_ITS_RULES}",
            "other": "saving a memory, and its tools for history, skills, language servers and to-do lists",
        },
        never_asks=["read", "fetch"],
        project_code={".mcp.json": "", ".reasonix/settings.json": "(?i)hooks", "reasonix.toml": r"(?i)plugins|\blsp\b"},
        settings_paths=[".reasonix", "reasonix.toml", ".mcp.json", ".env"],
        offline=offline,
        catalog=ReasonixCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
    )
    return over_acp(provider, Reasonix)


@hookimpl
def build_command(options: ReasonixOptions) -> Command:
    if options.ask_always and (approval := options.config.get("tool_approval", "read-only")) != "read-only":
        raise Unsupported(
            f"With the `tool_approval` {approval!r} Reasonix does not ask, so no rule, budget or plugin would see "
            "its calls. Leave it out of `config`."
        )
    return Command(["acp", *options.extra_args])
