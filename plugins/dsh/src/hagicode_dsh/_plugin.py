"""The DeepSeek Harness, as `dsh --profile acp`."""

import json
import os
from pathlib import Path
from typing import Any

import attrs

import hagicode_acp
from hagicode import Deny, Notice
from hagicode.plugin import (
    HOST_SERVER,
    Answer,
    Command,
    End,
    Failure,
    Frame,
    Install,
    Mapped,
    NextMessage,
    Provider,
    Request,
    StopReason,
    as_dict,
    as_str,
    hookimpl,
)
from hagicode_acp import AcpOptions, Ending, Quirks, Tool, map_event, over_acp
from hagicode_dsh._access import FOOTPRINT, ROUTING
from hagicode_dsh._background import BackgroundWork
from hagicode_dsh._catalog import DshCatalog
from hagicode_dsh._gate import GATE_FILE, Reports, gate_source
from hagicode_dsh._offline import offline
from hagicode_dsh._options import DshOptions
from hagicode_dsh._patch import PATCH_FILE, patch_for, upgrade_recording
from hagicode_dsh._tools import corrected_tool

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_REASONS: dict[str, StopReason] = {
    "unsupported stop reason refusal": "refusal",
    "refused to complete the request": "refusal",
    "returned no content": "empty",
}


class Dsh(Quirks[DshOptions]):
    command_marks = ""
    _has_moved = False

    def __init__(self, options: DshOptions) -> None:
        super().__init__(options)
        self._background = BackgroundWork()
        self.reports = Reports()

    def settings(self) -> AcpOptions:
        servers = {name: server for name, server in self.options.mcp_servers.items() if name != HOST_SERVER}
        options = attrs.evolve(self.options, mcp_servers=servers)  # The patch has that one.
        if options.model is None:
            return options
        # The pair is compared as text, so it must have no spaces.
        names = [options.model_provider, options.model] if options.model_provider else options.model.split("/", 1)
        pair = json.dumps(names, separators=(",", ":"), ensure_ascii=False)
        return attrs.evolve(options, model_provider=names[0], model=pair)

    async def ready(self) -> None:
        if self.options.ask_always and not self.reports.folder:
            raise Failure("protocol", "This Dsh did not load hagicode's plugin, without which calls would run unasked")

    def tool(self, tool: Tool) -> Tool:
        # Only the gate says where the model has moved to, and a recording of release 0.1 lacks its reports.
        self._has_moved |= tool.name == "working_directory" or self.options.resume is not None
        workdir = self.options.workdir
        folder = self.reports.folder or (None if self._has_moved else str(workdir))
        return corrected_tool(tool, self.reports.asking.get(as_str(tool.raw.get("toolCallId")), {}), folder, workdir)

    def status_text(self, text: str, update: Frame) -> Notice | None:
        if self._background.is_the_subject:
            return Notice("warning", f"On an earlier turn's background job, the model said: {text}")
        return None

    def next_message(self, update: Frame) -> NextMessage:
        return NextMessage()  # It never has the model go on with a reply, so another message is another answer.

    def end(self, end: End, ending: Ending) -> End:
        words = ending.error.message if ending.error else ""
        reason = next((reason for sign, reason in _REASONS.items() if words.endswith(sign)), None)
        return attrs.evolve(end, stop_reason=reason) if reason else end

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        if as_dict(as_dict(frame.get("params")).get("update")).get("sessionUpdate") == "usage_update":
            self._background.end_message()
        for item in items:
            self._background.see(item)
            if isinstance(item, End):
                self.reports.clear()
        return self.reports.mapped(frame, items)


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="dsh",
        title="DeepSeek Harness",
        aliases=["dsh-cli"],
        executables=["dsh"],
        options=DshOptions,
        capabilities={
            *("stop_reason", "usage", "live_usage"),
            *("sessions", "history", "fork", "models", "export"),
        },
        limits={
            "permissions": "bash runs unasked in a sandbox (bubblewrap on Linux) that cannot write, but can read any "
            "file and reach the network.",
            "model": "It is PROVIDER/MODEL, or needs `model_provider` too.",
            "mcp_servers": "Dsh gives each call 60 s, except those of `tools`.",
            "questions": "Dsh offers its model no question tool over ACP.",
            "images": "Dsh takes no images over ACP.",
            "interpret": "Dsh has no commands over ACP.",
            "trust_project": "Dsh has no switch for a project's own settings.",
            "live_cost": "Dsh knows no prices.",
        },
        install=Install("pypi", ["deepseek-harness-runtime-bin==0.2.1rc2"], "0.2.1-rc.2", needs=["bwrap"]),
        settings_paths=[".dsh", ".env"],
        unasked={},
        catalog=DshCatalog,
        routing=ROUTING,
        footprint=FOOTPRINT,
        offline=offline,
        upgrade_recording=upgrade_recording,
    )
    return over_acp(provider, Dsh)


@hookimpl
def handle_question(request: Request, answer: Answer, state: Any) -> list[Frame]:
    frames = hagicode_acp.handle_question(request, answer, state)
    if not isinstance(answer, Deny) or not answer.message:
        return frames
    return [state.quirks.reports.explained(frame, request.id, answer.message) for frame in frames]


@hookimpl
def build_command(options: DshOptions, scratch: Path) -> Command:
    # Its default, workspace-write, runs commands and edits unasked.
    env = {"DSH_PERMISSION_MODE": "read-only" if options.must_ask else "danger-full-access"}
    if options.dsh_home:
        env["DSH_HOME"] = os.path.abspath(os.path.expanduser(options.dsh_home))
    args = ["--profile", "acp", "--patch", str(scratch / PATCH_FILE), *options.extra_args]
    return Command(args, env, {PATCH_FILE: patch_for(options), GATE_FILE: gate_source()})
