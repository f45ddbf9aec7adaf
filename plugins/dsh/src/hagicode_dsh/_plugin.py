"""The DeepSeek Harness, as `dsh --profile acp`."""

import json
import os
from pathlib import Path

import attrs

from hagicode import Notice
from hagicode.plugin import (
    HOST_SERVER,
    Command,
    End,
    Frame,
    Install,
    Mapped,
    NextMessage,
    Provider,
    StopReason,
    ToolKind,
    as_dict,
    hookimpl,
)
from hagicode_acp import AcpOptions, Ending, Quirks, Tool, handle_question, map_event, over_acp
from hagicode_dsh._background import BackgroundWork
from hagicode_dsh._offline import offline
from hagicode_dsh._options import DshOptions
from hagicode_dsh._patch import PATCH_FILE, patch_for, upgrade_recording

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_KINDS: dict[str, ToolKind] = {
    "bash": "execute",
    "pwsh": "execute",
    "read": "read",
    "read_image": "read",
    "write": "edit",
    "edit": "edit",
    "glob": "search",
    "grep": "search",
}
_REASONS: dict[str, StopReason] = {"unsupported stop reason refusal": "refusal", "returned no content": "empty"}


class Dsh(Quirks[DshOptions]):
    command_marks = ""
    _has_moved = False

    def __init__(self, options: DshOptions) -> None:
        super().__init__(options)
        self._background = BackgroundWork()

    def settings(self) -> AcpOptions:
        servers = {name: server for name, server in self.options.mcp_servers.items() if name != HOST_SERVER}
        options = attrs.evolve(self.options, mcp_servers=servers)  # The patch has that one.
        if options.model is None:
            return options
        # The pair is compared as text, so it must have no spaces.
        pair = json.dumps([options.model_provider, options.model], separators=(",", ":"), ensure_ascii=False)
        return attrs.evolve(options, model=pair)

    def tool(self, tool: Tool) -> Tool:
        # The model can change folder, perhaps in an earlier process. A relative path may then lead anywhere.
        self._has_moved |= tool.name == "working_directory" or self.options.resume is not None
        paths = () if self._has_moved and not all(map(os.path.isabs, tool.paths)) else tool.paths
        return attrs.evolve(tool, kind=_KINDS.get(tool.name, tool.kind), paths=paths)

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
        return items


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="dsh",
        title="DeepSeek Harness",
        aliases=["dsh-cli"],
        executables=["dsh"],
        options=DshOptions,
        capabilities={"stop_reason"},
        limits={
            "permissions": "Commands run unasked in a read-only sandbox (bubblewrap on Linux), and Dsh asks to write. "
            "MCP tools run unasked.",
            "model": "It needs `model_provider` too.",
            "mcp_servers": "Dsh gives each call 60 s, except those of `tools`.",
            "questions": "Dsh offers its model no question tool over ACP.",
            "images": "Dsh takes no images over ACP.",
            "interpret": "Dsh has no commands over ACP.",
            "trust_project": "Dsh has no switch for a project's own settings.",
            "usage": "Dsh reports no token counts over ACP.",
        },
        install=Install("pypi", ["deepseek-harness-runtime-bin==0.2.1rc2"], "0.2.1-rc.2", needs=["bwrap"]),
        settings_paths=[".dsh", ".env"],
        offline=offline,
        upgrade_recording=upgrade_recording,
    )
    return over_acp(provider, Dsh)


@hookimpl
def build_command(options: DshOptions, scratch: Path) -> Command:
    # Its default, workspace-write, runs commands and edits unasked.
    env = {"DSH_PERMISSION_MODE": "danger-full-access" if options.permissions == "allow" else "read-only"}
    if options.dsh_home:
        env["DSH_HOME"] = os.path.abspath(os.path.expanduser(options.dsh_home))
    args = ["--profile", "acp", "--patch", str(scratch / PATCH_FILE), *options.extra_args]
    return Command(args, env, {PATCH_FILE: patch_for(options)})
