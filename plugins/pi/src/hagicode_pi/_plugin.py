"""The hooks of the provider `pi`."""

from collections.abc import Sequence
from pathlib import Path

from hagicode.plugin import Answer, Command, Frame, Install, Mapped, Provider, Request, as_str, hookimpl
from hagicode_pi._access import FOOTPRINT, ROUTING
from hagicode_pi._bridge import QUESTION_TOOL, SPARE_PREFIX, bridge_source, entries_of
from hagicode_pi._driver import PiDriver
from hagicode_pi._extension import Entry
from hagicode_pi._mapper import PiMapper
from hagicode_pi._offline import offline
from hagicode_pi._options import PiOptions
from hagicode_pi._rpc.catalog import RpcCatalog

_BRIDGE_FILE = "hagicode.js"


class PiCatalog(RpcCatalog[PiOptions]):
    mapper = PiMapper


@hookimpl
def describe_provider() -> Provider:
    return Provider(
        name="pi",
        title="Pi",
        aliases=("pi-cli",),
        executables=("pi",),
        options=PiOptions,
        capabilities={
            "model",
            "system_prompt",
            "resume",
            "session_id",
            "permissions",
            "rewrite_input",
            "questions",
            "trust_project",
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
            "interpret": "Commands, skills and prompt templates are expanded; @path is not.",
            "live_cost": "Only for a model whose prices Pi knows.",
            "mcp_servers": "Stdio and streamable HTTP; Pi does not speak SSE.",
            "permissions": "Outside cwd, the files of loaded skills and Pi's saved long outputs are opened unasked.",
            "resume": "An id is found only from the folder in which its conversation began.",
            "stop_reason": "Pi 0.73.1 misses some unfinished replies on OpenAI's Responses API and on Google's.",
            "system_prompt": "It takes the place of the user's APPEND_SYSTEM.md.",
        },
        install=Install("npm", ["@earendil-works/pi-coding-agent@1.10.0"], "1.10.0"),
        older_installs={"pi-old": Install("npm", ["@mariozechner/pi-coding-agent@0.73.1"], "0.73.1", command="pi")},
        settings_paths=(".pi", ".agents"),
        unasked={},
        maps_stderr=True,
        driver=PiDriver,
        state=PiMapper,
        catalog=PiCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
    )


@hookimpl
def build_command(options: PiOptions, scratch: Path) -> Command:
    shared, entries = options.shared_command(scratch), entries_of(options)
    args = ["--mode", "rpc", "--extension", str(scratch / _BRIDGE_FILE), *shared.args, *_tool_args(options, entries)]
    if options.resume and not options.no_session:
        args += ["--session", options.resume]
    if options.session_id:
        args += ["--session-id", options.session_id]
    if options.trust_project is not None:
        args.append("--approve" if options.trust_project else "--no-approve")
    files = {**shared.files, _BRIDGE_FILE: bridge_source(options, entries)}
    return Command([*args, *options.extra_args], shared.env, files)


def _tool_args(options: PiOptions, entries: list[Entry]) -> list[str]:
    args = ["--exclude-tools", ",".join(options.excluded_tools)] if options.excluded_tools else []
    if options.available_tools is None:
        return args
    # Pi's list governs extensions' tools as well, so it must name ours.
    ours = [entry.name for entry in entries if entry.kind == "tool"]
    if options.available_tools:
        ours.append(QUESTION_TOOL)
    names = [*options.available_tools, *ours, *(SPARE_PREFIX + name for name in ours)]
    if not names and options.mcp_servers:
        names = ["mcp__*"]
    return [*args, "--tools", ",".join(names)] if names else [*args, "--no-tools"]


@hookimpl
def map_event(frame: Frame, state: PiMapper) -> Sequence[Mapped]:
    if "type" not in frame and "stderr" in frame:
        return state.stderr(as_str(frame["stderr"]))
    return state.map(frame)


@hookimpl
def handle_question(request: Request, answer: Answer, state: PiMapper) -> list[Frame]:
    return state.answer(request, answer)
