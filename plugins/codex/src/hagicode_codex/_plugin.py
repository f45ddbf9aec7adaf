"""The hooks of the Codex provider."""

from collections.abc import Iterable

from hagicode import InvalidOption, Unsupported
from hagicode.plugin import Answer, Command, Frame, Install, Mapped, Provider, Request, hookimpl, refuse_flags
from hagicode_codex._driver import CodexDriver
from hagicode_codex._mapper import map_frame
from hagicode_codex._offline import offline
from hagicode_codex._options import CodexOptions
from hagicode_codex._requests import answer_frames
from hagicode_codex._rollout import add_findings
from hagicode_codex._settings import sandbox_of
from hagicode_codex._state import State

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
            "tools",
            "native_output",
            "images",
            "steer",
            "thoughts",
            "usage",
            "stop_reason",
        },
        limits={
            "session_id": "Codex chooses each conversation's id; keep `result.session_id` and pass it as `resume`.",
            "rewrite_input": "Codex takes only yes or no for a call.",
            "interpret": "`@path` and `/command` always stay text; `$name` of an installed skill always loads it.",
        },
        install=Install("npm", ["@openai/codex@0.177.3"], "0.177.3"),
        settings_paths=[".codex", ".agents"],
        driver=CodexDriver,
        state=State,
        offline=offline,
        upgrade_recording=add_findings,
    )


@hookimpl
def build_command(options: CodexOptions) -> Command:
    refuse_flags(options.extra_args, _REFUSED_FLAGS)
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
