"""The hooks of the provider `omp`."""

import json
from collections.abc import Sequence
from pathlib import Path

from hagicode.plugin import Answer, Command, Frame, Install, Mapped, Provider, Request, hookimpl
from hagicode_omp._access import FOOTPRINT, ROUTING
from hagicode_omp._catalog import OmpCatalog
from hagicode_omp._driver import OmpDriver
from hagicode_omp._helper import helper_command
from hagicode_omp._mapper import OmpMapper
from hagicode_omp._offline import offline
from hagicode_omp._options import OmpOptions

# With a timeout of its own, OMP would pick an answer in the user's name.
_OVERLAY = {"ask": {"timeout": 0}}
_OVERLAY_FILE = "overlay.yml"
# Bun reads these in cwd before OMP starts, and runs what bunfig.toml preloads.
_BUN_SETTINGS = ("bunfig.toml", ".env", ".env.local", ".env.development", ".env.development.local")
# These name the commands of language servers and debuggers.
_SERVER_SETTINGS = [f"{name}.{form}" for name in ("lsp", ".lsp", "dap", ".dap") for form in ("json", "yaml", "yml")]
# OMP runs all of these with no trust step, those of other agents too.
_PROJECT_CODE = {
    **dict.fromkeys([".omp/extensions/*", ".omp/commands/*/index.[jt]s", ".codex/hooks/*.[jt]s"], ""),
    **{f"{folder}/hooks/{when}/*.[jt]s": "" for folder in (".omp", ".claude") for when in ("pre", "post")},
    **{f"{folder}/tools/{depth}*.[jt]s": "" for folder in (".omp", ".claude", ".codex") for depth in ("", "*/")},
    **dict.fromkeys([".omp/settings.json", ".omp/config.yml"], r"\bextensions\b"),
    **{f"{folder}{name}": "command|url" for folder in ("", ".omp/", ".claude/") for name in ("mcp.json", ".mcp.json")},
    **dict.fromkeys([".cursor/mcp.json", ".vscode/mcp.json", ".windsurf/mcp_config.json"], "command|url"),
    **{f"{folder}opencode.{form}": '"mcp"' for folder in ("", ".opencode/") for form in ("json", "jsonc")},
    ".codex/config.toml": "mcp_servers",
    ".gemini/settings.json": "mcpServers",
    "bunfig.toml": "preload",
}


@hookimpl
def describe_provider() -> Provider:
    return Provider(
        name="omp",
        title="OMP",
        executables=("omp",),
        options=OmpOptions,
        capabilities={
            "model",
            "system_prompt",
            "resume",
            "permissions",
            "questions",
            "mcp_servers",
            "tools",
            "native_tools",
            "images",
            "interpret",
            "steer",
            "stop_reason",
            "thoughts",
            "usage",
            "live_usage",
            "live_cost",
            *("sessions", "history", "fork", "models", "export"),
        },
        limits={
            "live_cost": "Only for a model whose prices OMP knows.",
            "permissions": "What OMP's own allow rules cover runs unasked, except under rules or a budget.",
            "rewrite_input": "OMP checks and records a call's input before it is asked about.",
            "session_id": "OMP has no flag to choose an id.",
            "system_prompt": "It takes the place of the user's APPEND_SYSTEM.md.",
            "trust_project": "OMP always loads the checkout's settings, and has no switch for that.",
        },
        caveat="The protocol of OMP 18.3.1 and later was not run against the real CLI.",
        install=Install("npm", ["@oh-my-pi/pi-coding-agent@18.2.3"], "18.2.3", needs=("bun",)),
        # OMP also takes hooks, tools and MCP servers from other agents' settings.
        settings_paths=(
            *(".omp", ".pi", ".agent", ".agents", ".claude", ".codex", ".cursor", ".gemini", ".opencode"),
            *(".vscode", ".windsurf", ".mcp.json", "mcp.json", "opencode.json", "opencode.jsonc"),
            *_BUN_SETTINGS,
            *_SERVER_SETTINGS,
        ),
        project_code=_PROJECT_CODE,
        unasked={"other": "what the code of an approved `eval` does without calling a tool"},
        driver=OmpDriver,
        state=OmpMapper,
        catalog=OmpCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
    )


@hookimpl
def build_command(options: OmpOptions, scratch: Path) -> Command:
    shared, helper = options.shared_command(scratch), helper_command(options, scratch)
    args = ["--mode", "rpc-ui", "--approval-mode", "always-ask", "--allow-home"]
    args += ["--config", str(scratch / _OVERLAY_FILE), *helper.args, *shared.args]
    if options.available_tools:
        args += ["--tools", ",".join(dict.fromkeys([*options.available_tools, "ask"]))]
    elif options.available_tools is not None:
        args.append("--no-tools")
    if options.resume and not options.no_session:
        args += ["--resume", options.resume]
    files = {**shared.files, **helper.files, _OVERLAY_FILE: json.dumps(_OVERLAY)}
    return Command([*args, *options.extra_args], shared.env, files)


@hookimpl
def map_event(frame: Frame, state: OmpMapper) -> Sequence[Mapped]:
    return state.map(frame)


@hookimpl
def handle_question(request: Request, answer: Answer, state: OmpMapper) -> list[Frame]:
    return state.answer(request, answer)
