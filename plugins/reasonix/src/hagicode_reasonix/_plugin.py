"""Reasonix, as `reasonix acp`."""

import re

import attrs

from hagicode import Choice, Question, Usage
from hagicode.plugin import (
    Command,
    End,
    Frame,
    Install,
    Mapped,
    Provider,
    as_dict,
    as_dicts,
    as_float,
    as_int,
    as_str,
    hookimpl,
)
from hagicode_acp import AcpOptions, Ending, Quirks, Tool, handle_question, map_event, over_acp
from hagicode_reasonix._offline import offline
from hagicode_reasonix._options import ReasonixOptions

__all__ = ["build_command", "describe_provider", "handle_question", "map_event"]


def _lowered(fields: Frame) -> Frame:
    return {key.lower(): value for key, value in fields.items()}


class Reasonix(Quirks[ReasonixOptions]):
    def settings(self) -> AcpOptions:
        # Its default, workspace-write, runs commands and edits unasked.
        approval = "danger-full-access" if self.options.permissions == "allow" else "read-only"
        return attrs.evolve(self.options, config={"tool_approval": approval, **self.options.config})

    def tool(self, tool: Tool) -> Tool:
        # An edit without a `path`, such as a move, may touch more than its locations say.
        return attrs.evolve(tool, paths=()) if tool.kind == "edit" and "path" not in tool.input else tool

    def question(self, tool: Tool) -> Question | None:
        if not re.fullmatch(r"ask-.*-q\d+", as_str(tool.raw.get("toolCallId"))):
            return None
        asked = _lowered(tool.input)
        options = map(_lowered, as_dicts(asked.get("options")))
        choices = tuple(Choice(as_str(option.get("label")), as_str(option.get("description"))) for option in options)
        return Question(as_str(asked.get("question")) or tool.name, tool.output, choices, asked.get("multi") is True)

    def end(self, end: End, ending: Ending) -> End:
        # A declined question aborts the turn: with an error in 1.38, and with a stop reason in 2.x.
        was_aborted = ending.error is not None and "context canceled" in ending.error.message
        if ending.declined_last and (was_aborted or ending.result.get("stopReason") in ("error", "cancelled")):
            return End()
        # After one 401, every later prompt of the session fails without a model call.
        return attrs.evolve(end, retire=True) if end.error and end.error.kind == "auth" else end

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        if frame.get("method") != "_reasonix.io/session/status_update" or "id" in frame:
            return items
        params = as_dict(frame.get("params"))
        used = as_dict(as_dict(as_dict(params.get("status")).get("usage")).get("turn"))
        if params.get("event") not in ("completion", "error") or (prompt := as_int(used.get("promptTokens"))) is None:
            return []
        cached = as_int(used.get("cacheHitTokens"))
        return [
            Usage(
                input_tokens=prompt - (cached or 0),
                output_tokens=as_int(used.get("completionTokens")),
                cache_read_tokens=cached,
                cost=as_float(used.get("estimatedCost")) if used.get("currency") == "USD" else None,
            )
        ]


@hookimpl
def describe_provider() -> Provider:
    provider = Provider(
        name="reasonix",
        title="Reasonix",
        executables=["reasonix"],
        options=ReasonixOptions,
        capabilities={"questions", "interpret", "usage"},
        limits={
            "permissions": "Except under `allow`, commands run in its sandbox, which needs bubblewrap on Linux.",
            "questions": "An answer is exactly one offered label; anything else declines, which ends the turn.",
            "interpret": "Commands run, but `@path` stays text.",
            "images": "Reasonix takes no images over ACP.",
            "trust_project": "Reasonix has no switch for a project's own settings.",
        },
        install=Install("npm", ["reasonix@1.38.11"], "1.38.11", needs=["bwrap"]),
        settings_paths=[".reasonix", "reasonix.toml", ".mcp.json", ".env"],
        offline=offline,
    )
    return over_acp(provider, Reasonix)


@hookimpl
def build_command(options: ReasonixOptions) -> Command:
    return Command(["acp", *options.extra_args])
