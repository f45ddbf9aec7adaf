"""The hooks."""

from pathlib import Path

from hagicode import Allow
from hagicode.plugin import Answer, Command, Frame, Install, Mapped, Provider, Request, hookimpl
from hagicode_opencode import _v1_mapper, _v1_requests, _v2_mapper, _v2_requests
from hagicode_opencode._access import FOOTPRINT, ROUTING
from hagicode_opencode._asking import marked
from hagicode_opencode._catalog import OpenCodeCatalog
from hagicode_opencode._command import check_attachable, serve_command
from hagicode_opencode._driver import OpenCodeDriver
from hagicode_opencode._offline import offline
from hagicode_opencode._options import OpenCodeOptions
from hagicode_opencode._recordings import upgrade_recording
from hagicode_opencode._state import State

_RUNS_CODE = r'"(mcp|plugins?|formatter|lsp)"\s*:\s*([\[{]\s*[^\s\]}]|true)'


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
            "live_usage",
            "live_cost",
            "stop_reason",
            *("sessions", "history", "fork", "models", "export"),
        },
        limits={
            "permissions": (
                "The tool skill, and tools that your own OpenCode plugins add, run unasked. With `base_url`, so do a "
                "line that is only a redirection, and the session and worktree tools of execute on 2.x."
            ),
            "live_usage": "A reply's usage comes after its tool calls have run.",
            "live_cost": "It comes with the usage, and only for a model whose price OpenCode knows.",
            "session_id": "Only OpenCode 2 takes an id, and it must start with ses.",
            "interpret": "A /command from an MCP server, or from a plugin on OpenCode 2, is refused.",
            "rewrite_input": "OpenCode's answer to a permission request cannot carry an input.",
            "trust_project": "It needs a server of the session's own, so not with `base_url`.",
            "tools": "They need a server of the session's own, so not with `base_url`.",
            "export": "A bundle of 1.x does not fit 2.x, nor the reverse. An attached 1.x cannot import or fork.",
            "sessions": "Of those titled hagicode, the newest 50 show their first prompt instead.",
        },
        install=Install("npm", ["@opencode/cli@2.2.5"], "2.2.5"),
        older_installs={"opencode1": Install("npm", ["opencode-ai@1.19.5"], "1.19.5", command="opencode")},
        settings_paths=(".opencode", "opencode.json", "opencode.jsonc", ".claude", ".agents"),
        project_code={
            **dict.fromkeys((".opencode/plugin/*", ".opencode/plugins/*", ".opencode/tool/*", ".opencode/tools/*"), ""),
            **{f"{folder}opencode.{form}": _RUNS_CODE for folder in ("", ".opencode/") for form in ("json", "jsonc")},
        },
        unasked={"other": "tools that your own OpenCode plugins add, and questions to the user"},
        framing="text",
        driver=OpenCodeDriver,
        state=State,
        catalog=OpenCodeCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
        upgrade_recording=upgrade_recording,
    )


@hookimpl
def build_command(options: OpenCodeOptions, scratch: Path) -> Command | None:
    if options.base_url is None:
        return serve_command(options, scratch)
    check_attachable(options)
    return None


@hookimpl
def map_event(frame: Frame, state: State) -> list[Mapped]:
    return _v2_mapper.map_event(frame, state) if state.line == 2 else _v1_mapper.map_event(frame, state)


@hookimpl
def handle_question(request: Request, answer: Answer, state: State) -> list[Frame]:
    if request.id == state.own_request:
        return [{"allowed": isinstance(answer, Allow)}]
    if (asked := state.asked.pop(request.id, None)) is None:
        return []
    if asked.call and isinstance(answer, Allow):
        asked.call.allowed.add(asked.action)
    reply = _v2_requests.reply if state.line == 2 else _v1_requests.reply
    return [marked(reply(request, asked, answer), asked, answer)]
