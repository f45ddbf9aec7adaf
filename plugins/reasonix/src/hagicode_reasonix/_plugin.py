"""Reasonix, as `reasonix acp`."""

from hagicode.plugin import Command, Install, Provider, hookimpl
from hagicode_acp import handle_question, map_event, over_acp
from hagicode_reasonix._offline import offline
from hagicode_reasonix._options import ReasonixOptions
from hagicode_reasonix._quirks import Reasonix

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="reasonix",
        title="Reasonix",
        executables=["reasonix"],
        options=ReasonixOptions,
        capabilities={"questions", "interpret", "usage", "stop_reason"},
        limits={
            "permissions": "Except under `allow`, commands run in its sandbox, which needs bubblewrap on Linux.",
            "questions": "An answer is exactly one offered label; anything else declines, which ends the turn.",
            "interpret": "Commands run, but `@path` stays text.",
            "tools": "Reasonix ends a call after its `mcp_call_timeout_seconds`, which is 300 unless set.",
            "images": "Reasonix takes no images over ACP.",
            "trust_project": "Reasonix has no switch for a project's own settings.",
        },
        install=Install("npm", ["reasonix@1.38.11"], "1.38.11", needs=["bwrap"]),
        settings_paths=[".reasonix", "reasonix.toml", ".mcp.json", ".env"],
        offline=offline,
    )
    return over_acp(provider, Reasonix)


@hookimpl
def build_command(options: ReasonixOptions) -> Command:
    return Command(["acp", *options.extra_args])
