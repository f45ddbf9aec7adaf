"""Kimi Code, as `kimi acp`."""

from hagicode.plugin import Command, Install, Provider, hookimpl
from hagicode_acp import handle_question, map_event, over_acp
from hagicode_kimi._offline import offline
from hagicode_kimi._options import KimiOptions
from hagicode_kimi._quirks import Kimi

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_TOOL_TIMEOUT = "KIMI_MCP_TOOL_TIMEOUT_MS"


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="kimi",
        title="Kimi Code",
        aliases=["kimi-cli"],
        executables=["kimi", "kimi-cli"],
        options=KimiOptions,
        capabilities={"questions", "images", "interpret", "stop_reason"},
        limits={
            "resume": "Only in the folder where the conversation began.",
            "interpret": "Commands run, but `@path` stays text.",
            "trust_project": "Kimi has no switch for a project's own settings.",
            "usage": "Kimi reports no token counts over ACP.",
            "stop_reason": "It is read from Kimi's journal of the session, and is `None` if that cannot be read.",
        },
        install=Install("npm", ["@moonshot-ai/kimi-code@2.1.0"], "2.1.0"),
        settings_paths=[".kimi-code", ".mcp.json"],
        offline=offline,
    )
    return over_acp(provider, Kimi)


@hookimpl
def build_command(options: KimiOptions) -> Command:
    # Kimi ends an MCP call after a minute. The turn's own limits bound a Python tool.
    env = {_TOOL_TIMEOUT: str(2**31 - 1)} if options.tools and _TOOL_TIMEOUT not in options.env else {}
    return Command(["acp", *options.extra_args], env)
