"""Hermes Agent, as `hermes acp`."""

import re
from collections.abc import Awaitable, Callable

import attrs

from hagicode.plugin import Command, End, Frame, Install, Provider, as_dict, as_str, hookimpl
from hagicode_acp import Ending, Quirks, Tool, handle_question, map_event, over_acp
from hagicode_hermes._offline import offline
from hagicode_hermes._options import HermesOptions

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]

_QUEUED = "Queued for the next turn"
_GAVE_UP = re.compile(r"\W*No reply: |I apologize, but I encountered (repeated errors|an error while)|\(empty\)\Z")
_COMPLAINT = re.compile(rf"\bHTTP \d{{3}}\b|^\W*(Error\b|API call failed|{_QUEUED})")


class Hermes(Quirks[HermesOptions]):
    modes = ("default",)
    resume_methods = ("session/load",)  # session/resume answers an unknown id with a new conversation.
    mcp_transports = ("http",)
    request_seconds = 60
    usage_adds_up = True

    async def has_resumed(self, result: Frame, replayed: bool, call: Callable[[str, Frame], Awaitable[Frame]]) -> bool:
        return bool(result)

    def opening(self, text: str) -> str:
        return text.lstrip("\n")  # It sets each later message off with blank lines.

    def may_be_error(self, text: str) -> bool:
        return bool(_COMPLAINT.search(text) or _GAVE_UP.match(text))

    def tool(self, tool: Tool) -> Tool:
        if tool.kind == "execute" and tool.name.startswith("terminal: "):
            command = tool.output.removeprefix("$ ")
            return attrs.evolve(tool, name="terminal", input=tool.input or {"command": command})
        if tool.kind == "execute" and "command" in tool.input:
            return attrs.evolve(tool, name="terminal")
        if tool.kind == "edit" and "arguments" in tool.input:  # A request to edit.
            input = as_dict(tool.input["arguments"])
            # For a patch in its own format, the path is a summary of the files and not all of them.
            paths = () if input.get("mode") == "patch" else tool.paths
            return attrs.evolve(tool, name=as_str(tool.input.get("tool")), input=input, paths=paths)
        # The last update of its file tools is never sent.
        return attrs.evolve(tool, name=tool.name.partition(": ")[0], ends_silently=True)

    def end(self, end: End, ending: Ending) -> End:
        # Hermes 0.19 reports a failed model call as speech. The sign is a result without usage, as a command's is too.
        is_answer = ending.result.get("usage") or (ending.is_command and not ending.held)
        if end.error or end.cancelled or (is_answer and not _GAVE_UP.match(ending.held)):
            return end
        failure = ending.failure(ending.held or "Hermes ended the turn without a successful model call")
        return End(failure, retire=ending.held.startswith(_QUEUED))


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="hermes",
        title="Hermes Agent",
        aliases=["hermes-cli"],
        executables=["hermes", "hermes-cli"],
        options=HermesOptions,
        capabilities={"system_prompt", "images", "interpret", "usage"},
        limits={
            "permissions": "Hermes asks about edits and about commands that it deems dangerous; the rest runs unasked.",
            "system_prompt": "A resumed conversation keeps the one that it began with.",
            "questions": "Hermes offers its model no question tool over ACP.",
            "interpret": "Commands run, but `@path` stays text.",
            "trust_project": "Hermes has no switch for a project's own settings.",
        },
        install=Install("pypi", ["hermes-agent[acp,mcp]==0.19.0"], "0.19.0"),
        settings_paths=[".hermes"],
        idle_seconds=24 * 60 * 60,
        offline=offline,
    )
    return over_acp(provider, Hermes)


@hookimpl
def build_command(options: HermesOptions) -> Command:
    env: dict[str, str | None] = {} if options.permissions == "allow" else {"HERMES_YOLO_MODE": None}
    if options.system_prompt:
        env["HERMES_ENVIRONMENT_HINT"] = options.system_prompt  # Hermes adds it to its system prompt as it is.
    return Command(["acp", *options.extra_args], env)
