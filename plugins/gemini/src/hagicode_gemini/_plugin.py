"""Gemini CLI, as `gemini --acp`."""

import re

import attrs

from hagicode import Unsupported
from hagicode.plugin import Command, Install, Provider, as_dict, as_str, hookimpl, refuse_flags
from hagicode_acp import Quirks, Tool, handle_question, map_event, over_acp
from hagicode_gemini._offline import offline
from hagicode_gemini._options import GeminiOptions

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]


class Gemini(Quirks[GeminiOptions]):
    modes = ("default",)
    command_marks = "/$"

    def opening(self, text: str) -> str:
        return "" if re.fullmatch(r"\[MODE_UPDATE\] \w+", text) else text

    def tool(self, tool: Tool) -> Tool:
        name = as_str(tool.raw.get("toolCallId")).rpartition("__")[0] or tool.name
        mcp = as_dict(as_dict(as_dict(tool.raw.get("_meta")).get("gemini-cli")).get("mcp"))
        # Gemini 0.72 sends no input; a command is the title.
        shown = {"command" if tool.kind == "execute" else "description": as_str(tool.raw.get("title"))}
        return attrs.evolve(
            tool, name=name, input=tool.input or shown, mcp_server=as_str(mcp.get("server_name")) or None
        )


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
            "tools": "They need `trust_project=True`.",
            "questions": "Gemini offers its model no question tool over ACP.",
            "interpret": "Commands run, but `@path` stays text.",
        },
        install=Install("npm", ["@google/gemini-cli@0.72.0"], "0.72.0"),
        settings_paths=[".gemini", ".env"],
        offline=offline,
    )
    return over_acp(provider, Gemini)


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
    return Command(["--acp", *options.extra_args], env)
