"""The DeepSeek Harness, as `dsh --profile acp`."""

import json
import os

import attrs

from hagicode.plugin import (
    Command,
    Install,
    Provider,
    ToolKind,
    hookimpl,
)
from hagicode_acp import AcpOptions, Quirks, Tool, handle_question, map_event, over_acp
from hagicode_dsh._offline import offline
from hagicode_dsh._options import DshOptions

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


class Dsh(Quirks[DshOptions]):
    command_marks = ""
    _has_moved = False

    def settings(self) -> AcpOptions:
        if self.options.model is None:
            return self.options
        # The pair is compared as text, so it must have no spaces.
        pair = json.dumps([self.options.model_provider, self.options.model], separators=(",", ":"), ensure_ascii=False)
        return attrs.evolve(self.options, model=pair)

    def tool(self, tool: Tool) -> Tool:
        # The model can change folder, perhaps in an earlier process. A relative path may then lead anywhere.
        self._has_moved |= tool.name == "working_directory" or self.options.resume is not None
        paths = () if self._has_moved and not all(map(os.path.isabs, tool.paths)) else tool.paths
        return attrs.evolve(tool, kind=_KINDS.get(tool.name, tool.kind), paths=paths)


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="dsh",
        title="DeepSeek Harness",
        aliases=["dsh-cli"],
        executables=["dsh"],
        options=DshOptions,
        limits={
            "permissions": "Commands run unasked in a read-only sandbox (bubblewrap on Linux), and Dsh asks to write. "
            "MCP tools run unasked.",
            "model": "It needs `model_provider` too.",
            "questions": "Dsh offers its model no question tool over ACP.",
            "images": "Dsh takes no images over ACP.",
            "interpret": "Dsh has no commands over ACP.",
            "trust_project": "Dsh has no switch for a project's own settings.",
            "usage": "Dsh reports no token counts over ACP.",
        },
        install=Install("pypi", ["deepseek-harness-runtime-bin==0.2.1rc2"], "0.2.1-rc.2", needs=["bwrap"]),
        settings_paths=[".dsh", ".env"],
        offline=offline,
    )
    return over_acp(provider, Dsh)


@hookimpl
def build_command(options: DshOptions) -> Command:
    # Its default, workspace-write, runs commands and edits unasked.
    env = {"DSH_PERMISSION_MODE": "danger-full-access" if options.permissions == "allow" else "read-only"}
    if options.dsh_home:
        env["DSH_HOME"] = os.path.abspath(os.path.expanduser(options.dsh_home))
    return Command(["--profile", "acp", *options.extra_args], env)
