"""Kimi Code, as `kimi acp`."""

from contextlib import AbstractAsyncContextManager

from hagicode.plugin import Command, Install, Provider, hookimpl
from hagicode_acp import handle_question, map_event, over_acp
from hagicode_kimi._access import FOOTPRINT, ROUTING
from hagicode_kimi._catalog import KimiCatalog
from hagicode_kimi._checkout import limit_on_edits, refusing_a_repository
from hagicode_kimi._mode import upgrade_recording
from hagicode_kimi._offline import offline
from hagicode_kimi._options import KimiOptions
from hagicode_kimi._quirks import Kimi

__all__ = ["around_turn", "build_command", "describe_provider", "handle_question", "map_event"]

_TOOL_TIMEOUT = "KIMI_MCP_TOOL_TIMEOUT_MS"


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="kimi",
        title="Kimi Code",
        aliases=["kimi-cli"],
        executables=["kimi", "kimi-cli"],
        options=KimiOptions,
        capabilities={
            *("questions", "images", "interpret", "stop_reason"),
            *("sessions", "history", "fork", "models", "export"),
        },
        limits={
            "permissions": "Inside a Git repository, Write and Edit change the folder's files unasked. Read, "
            "ReadMediaFile, Grep, Glob and Skill read unasked, also outside `cwd`; FetchURL and WebSearch never ask. "
            "After EnterPlanMode it writes its plan unasked. A `Deny` message does not reach the model.",
            "resume": "Only in the folder where the conversation began.",
            "interpret": "Commands run, but `@path` stays text.",
            "trust_project": "Kimi runs a project's MCP servers only if it was trusted in its terminal interface.",
            "usage": "Kimi reports no token counts over ACP.",
            "stop_reason": "It is read from Kimi's journal of the session, and is `None` if that cannot be read.",
        },
        install=Install("npm", ["@moonshot-ai/kimi-code@2.1.0"], "2.1.0"),
        unasked={
            "edit": "inside a Git repository, edits of the folder's files",
            "other": "subagents, skills, plans and to-do lists",
        },
        never_asks=["read", "fetch"],
        upgrade_recording=upgrade_recording,
        settings_paths=[".kimi-code", ".mcp.json"],
        catalog=KimiCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
    )
    return over_acp(provider, Kimi)


@hookimpl
def build_command(options: KimiOptions) -> Command:
    # Kimi ends an MCP call after a minute. The turn's own limits bound a Python tool.
    env = {_TOOL_TIMEOUT: str(2**31 - 1)} if options.tools and _TOOL_TIMEOUT not in options.env else {}
    return Command(["acp", *options.extra_args], env)


@hookimpl
def around_turn(options: KimiOptions) -> AbstractAsyncContextManager[None] | None:
    # For each turn, since a lease may bring other rules, and a turn may run `git init`.
    limit = limit_on_edits(options)
    return refusing_a_repository(options.workdir, limit) if limit else None
