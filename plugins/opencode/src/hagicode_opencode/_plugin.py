"""The hooks."""

from hagicode.plugin import Answer, Command, Frame, Install, Mapped, Provider, Request, hookimpl
from hagicode_opencode import _v1_mapper, _v1_requests, _v2_mapper, _v2_requests
from hagicode_opencode._command import check_attachable, serve_command
from hagicode_opencode._driver import OpenCodeDriver
from hagicode_opencode._offline import offline
from hagicode_opencode._options import OpenCodeOptions
from hagicode_opencode._state import State


@hookimpl
def describe_provider() -> Provider:
    return Provider(
        name="opencode",
        title="OpenCode",
        aliases=("open-code", "opencode-cli"),
        executables=("opencode",),
        options=OpenCodeOptions,
        capabilities={
            "model",
            "system_prompt",
            "resume",
            "session_id",
            "permissions",
            "questions",
            "trust_project",
            "mcp_servers",
            "tools",
            "images",
            "interpret",
            "steer",
            "thoughts",
            "usage",
            "stop_reason",
        },
        limits={
            "permissions": "OpenCode 1.x does not ask about a command that is only a redirection, such as `> file`.",
            "session_id": "Only OpenCode 2 takes an id, and it must start with ses.",
            "interpret": "@path attaches a file; a /command is refused.",
            "rewrite_input": "OpenCode's answer to a permission request cannot carry an input.",
            "trust_project": "It needs a server of the session's own, so not with `base_url`.",
            "tools": "They need a server of the session's own, so not with `base_url`.",
        },
        install=Install("npm", ["@opencode/cli@2.2.5"], "2.2.5"),
        older_installs={"opencode1": Install("npm", ["opencode-ai@1.19.5"], "1.19.5", command="opencode")},
        settings_paths=(".opencode", "opencode.json", "opencode.jsonc", ".claude", ".agents"),
        framing="text",
        driver=OpenCodeDriver,
        state=State,
        offline=offline,
    )


@hookimpl
def build_command(options: OpenCodeOptions) -> Command | None:
    if options.base_url is None:
        return serve_command(options)
    check_attachable(options)
    return None


@hookimpl
def map_event(frame: Frame, state: State) -> list[Mapped]:
    return _v2_mapper.map_event(frame, state) if state.line == 2 else _v1_mapper.map_event(frame, state)


@hookimpl
def handle_question(request: Request, answer: Answer, state: State) -> list[Frame]:
    if (asked := state.asked.pop(request.id, None)) is None:
        return []
    return [(_v2_requests.reply if state.line == 2 else _v1_requests.reply)(request, asked, answer)]
