"""The hooks of the Copilot provider."""

from collections.abc import Iterable

from hagicode.plugin import Answer, Command, Frame, Install, Mapped, Provider, Request, hookimpl
from hagicode.process import resolve_environment
from hagicode_copilot._access import FOOTPRINT, ROUTING
from hagicode_copilot._catalog import CopilotCatalog
from hagicode_copilot._command import server_command
from hagicode_copilot._denied_urls import upgrade_recording
from hagicode_copilot._driver import CopilotDriver
from hagicode_copilot._endpoint import model_settings
from hagicode_copilot._mapper import map_frame
from hagicode_copilot._offline import offline
from hagicode_copilot._options import CopilotOptions
from hagicode_copilot._requests import answer_frames
from hagicode_copilot._state import State


@hookimpl
def describe_provider() -> Provider:
    return Provider(
        name="copilot",
        title="GitHub Copilot",
        aliases=["github-copilot"],
        executables=["copilot"],
        options=CopilotOptions,
        capabilities={
            "model",
            "system_prompt",
            "resume",
            "session_id",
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
            "permissions": "Unless a plugin decides, an MCP tool that its server marks as read-only runs unasked.",
            "session_id": "An id that exists is resumed.",
            "rewrite_input": "Copilot takes only yes or no for a call.",
            "interpret": "Copilot's server expands neither `@path` nor `/command`.",
        },
        unasked={},
        install=Install("npm", ["@github/copilot@1.0.102"], "1.0.102"),
        settings_paths=[".github", ".copilot", ".claude", ".agents", ".mcp.json"],
        framing="content-length",
        driver=CopilotDriver,
        state=State,
        catalog=CopilotCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
        upgrade_recording=upgrade_recording,
    )


@hookimpl
def build_command(options: CopilotOptions) -> Command:
    # Refuses an incomplete endpoint before anything starts.
    model_settings(options, resolve_environment(options.env, inherit=options.inherit_env))
    return server_command(options)


@hookimpl
def map_event(frame: Frame, state: State) -> Iterable[Mapped]:
    return map_frame(frame, state)


@hookimpl
def handle_question(request: Request, answer: Answer, state: State) -> list[Frame]:
    return answer_frames(request, answer, state)
