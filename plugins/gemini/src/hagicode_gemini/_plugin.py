"""Gemini CLI, as `gemini --acp`."""

import os

from hagicode import Unsupported
from hagicode.plugin import Command, Install, Provider, hookimpl, refuse_flags
from hagicode_acp import handle_question, map_event, over_acp
from hagicode_gemini._offline import offline
from hagicode_gemini._options import GeminiOptions
from hagicode_gemini._quirks import Gemini

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_DEBUG_LOG = "GEMINI_DEBUG_LOG_FILE"


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="gemini",
        title="Gemini CLI",
        aliases=["gemini-cli"],
        executables=["gemini"],
        options=GeminiOptions,
        capabilities={"trust_project", "images", "interpret", "usage"},
        limits={
            "mcp_servers": "They need `trust_project=True`.",
            "tools": "They need `trust_project=True`, and Gemini ends a call after 10 minutes.",
            "questions": "Gemini offers its model no question tool over ACP.",
            "interpret": "Commands run, but `@path` stays text.",
            "stop_reason": "Gemini gives no sign that a reply with some text was cut off or filtered.",
        },
        install=Install("npm", ["@google/gemini-cli@0.72.0"], "0.72.0"),
        settings_paths=[".gemini", ".env"],
        maps_stderr=True,
        offline=offline,
    )
    return over_acp(provider, Gemini)


def _has_debug_log(options: GeminiOptions) -> bool:
    return _DEBUG_LOG in options.env or (options.inherit_env and _DEBUG_LOG in os.environ)


@hookimpl
def build_command(options: GeminiOptions) -> Command:
    refuse_flags(options.extra_args, dict.fromkeys(["--yolo", "-y", "--approval-mode"], "use `permissions` or `mode`"))
    if options.mcp_servers and not options.trust_project:
        raise Unsupported(
            "Gemini drops `mcp_servers` and `tools` in a folder that it does not trust. "
            "Pass `trust_project=True` if the folder's own hooks and settings may run too."
        )
    env = {"GEMINI_API_KEY": options.auth_token} if options.auth_token else {}
    if options.trust_project is not None:
        env["GEMINI_CLI_TRUST_WORKSPACE"] = str(options.trust_project).lower()
    if options.mcp_servers and os.name == "posix" and not _has_debug_log(options):
        env[_DEBUG_LOG] = "/dev/stderr"  # Only this log tells of an MCP server that did not start.
    return Command(["--acp", *options.extra_args], env)
