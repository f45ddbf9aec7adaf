"""The hooks of the Codex provider."""

from collections.abc import Iterable

from hagicode import InvalidOption, Unsupported
from hagicode.plugin import Answer, Command, Frame, Install, Mapped, Provider, Request, hookimpl, refuse_flags
from hagicode_codex._access import FOOTPRINT, ROUTING
from hagicode_codex._catalog import CodexCatalog
from hagicode_codex._driver import CodexDriver
from hagicode_codex._mapper import map_frame
from hagicode_codex._offline import offline
from hagicode_codex._options import CodexOptions
from hagicode_codex._requests import answer_frames
from hagicode_codex._settings import refuse_what_would_not_ask, sandbox_of
from hagicode_codex._state import State
from hagicode_codex._upgrade import upgrade_recording

_REFUSED_FLAGS = {
    "--listen": "hagicode speaks to Codex on stdio",
    "--print-startup-config": "it exits without serving",
    "--startup-oauth": "it takes over stdio",
}


@hookimpl
def describe_provider() -> Provider:
    return Provider(
        name="codex",
        title="Codex",
        aliases=["codex-cli"],
        executables=["codex"],
        options=CodexOptions,
        capabilities={
            "model",
            "system_prompt",
            "resume",
            "permissions",
            "questions",
            "trust_project",
            "mcp_servers",
            "mcp_timeout",
            "tools",
            "native_output",
            "images",
            "steer",
            "thoughts",
            "usage",
            "live_usage",
            "stop_reason",
            *("sessions", "history", "fork", "models", "export"),
        },
        limits={
            "session_id": "Codex chooses each conversation's id; keep `result.session_id` and pass it as `resume`.",
            "permissions": (
                "Codex never asks about web_search (web__run in scripts), view_image (it reads any image), "
                "write_stdin, image generation, list_mcp_resources, list_mcp_resource_templates, read_mcp_resource, "
                "what its own allow rules cover, or the read-only tools of the user's MCP servers. "
                "A subagent of its own models is not told why a call was denied."
            ),
            "live_cost": "Codex reports no cost.",
            "rewrite_input": "Codex takes only yes or no for a call.",
            "interpret": "`@path` and `/command` always stay text; `$name` of an installed skill always loads it.",
        },
        install=Install("npm", ["@openai/codex@0.177.3"], "0.177.3"),
        settings_paths=[".codex", ".agents"],
        unasked={
            "run": "commands that an allow rule in Codex's own `rules` folder covers",
            "mcp": "listing and reading resources, and what Codex's own apps and plugins approve",
            "other": "starting subagents, scripts apart from their calls, and what a user's hook approves",
        },
        driver=CodexDriver,
        state=State,
        catalog=CodexCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
        upgrade_recording=upgrade_recording,
    )


@hookimpl
def build_command(options: CodexOptions) -> Command:
    refuse_flags(options.extra_args, _REFUSED_FLAGS)
    if options.ask_always:
        refuse_what_would_not_ask(options)
    if options.extra_directories and sandbox_of(options) == "read-only":
        raise InvalidOption('The read-only sandbox ignores `extra_directories`; give sandbox="workspace-write".')
    for name, server in options.mcp_servers.items():
        if server.type == "sse":
            raise Unsupported(f"codex cannot use the MCP server {name!r}: it speaks stdio and http, but not sse.")
    return Command(["app-server", *options.extra_args])


@hookimpl
def map_event(frame: Frame, state: State) -> Iterable[Mapped]:
    return map_frame(frame, state)


@hookimpl
def handle_question(request: Request, answer: Answer, state: State) -> list[Frame]:
    return answer_frames(request, answer, state)
