"""Where Reasonix departs from the protocol."""

import re

import attrs

from hagicode import Choice, Notice, Question, TextDelta, ToolCall, TurnError
from hagicode.plugin import End, Frame, Mapped, NextMessage, Reply, StopReason, as_dict, as_dicts, as_str
from hagicode_acp import AcpOptions, Ending, Quirks, Tool
from hagicode_reasonix._answer import LastReply
from hagicode_reasonix._calls import read_call, with_asker
from hagicode_reasonix._checkout import checkout_warnings
from hagicode_reasonix._options import ReasonixOptions
from hagicode_reasonix._usage import Totals

_WARNING = "\n\n[warning] "
_COMPACTED = re.compile(r"\n\n\[compacted \d+ earlier messages to save context\]")
# Warnings are the only sign, and come in the user's language: English, or either script of Chinese.
_NOT_WHOLE: dict[StopReason, tuple[str, ...]] = {
    "token_limit": ("response truncated", "回复被截断", "回覆被截斷"),
    "refusal": ("response blocked by content filter", "回复被内容过滤器拦截", "回覆被內容過濾器攔截"),
}


def _lowered(fields: Frame) -> Frame:
    return {key.lower(): value for key, value in fields.items()}


_NO_COMMANDS = (
    "Every command will fail: while Reasonix asks, it insists on its own sandbox, which cannot start under `confine`. "
    'For commands, give permissions="allow" without rules or a budget.'
)


class Reasonix(Quirks[ReasonixOptions]):
    reads_every_chunk = True

    def __init__(self, options: ReasonixOptions) -> None:
        super().__init__(options)
        self._reply = LastReply()
        self._totals = Totals()
        self._warnings = checkout_warnings(options.workdir)
        if options.must_ask and options.plugin_options.get("confine"):
            self._warnings.append(Notice("warning", _NO_COMMANDS))
        self._failure: End | None = None  # How the turn ends if the model does not go on.

    def settings(self) -> AcpOptions:
        # Its default, workspace-write, runs commands and edits unasked.
        approval = "read-only" if self.options.must_ask else "danger-full-access"
        return attrs.evolve(self.options, config={"tool_approval": approval, **self.options.config})

    def tool(self, tool: Tool) -> Tool:
        return read_call(tool)

    def permission_request(self, tool: Tool) -> Tool:
        return with_asker(tool)

    def question(self, tool: Tool) -> Question | None:
        if not re.fullmatch(r"ask-.*-q\d+", as_str(tool.raw.get("toolCallId"))):
            return None
        asked = _lowered(tool.input)
        options = map(_lowered, as_dicts(asked.get("options")))
        choices = tuple(Choice(as_str(option.get("label")), as_str(option.get("description"))) for option in options)
        return Question(as_str(asked.get("question")) or tool.name, tool.output, choices, asked.get("multi") is True)

    def status_text(self, text: str, update: Frame) -> Notice | None:
        if text.startswith(_WARNING):
            return Notice("warning", text.removeprefix(_WARNING))
        return Notice("compaction", "The conversation was compacted.") if _COMPACTED.fullmatch(text) else None

    def end(self, end: End, ending: Ending) -> End:
        said, error = ending.result.get("stopReason"), ending.error.message if ending.error else ""
        # A declined question aborts the turn: with an error in 1.38, and with a stop reason in 2.x.
        if ending.declined_last and ("context canceled" in error or said in ("error", "cancelled")):
            return End()
        if self._failure and (said == "end_turn" or "empty provider response" in error):
            return self._failure
        if "empty provider response" in error:
            return End(end.error, stop_reason="empty")
        if "context exceeds provider limit" in error:
            return End(end.error, stop_reason="context_limit")
        # After one 401, every later prompt of the session fails without a model call.
        return attrs.evolve(end, retire=True) if end.error and end.error.kind == "auth" else end

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        params = as_dict(frame.get("params"))
        if frame.get("method") == "_reasonix.io/session/status_update" and "id" not in frame:
            return self._map_status(as_str(params.get("event")), as_dict(params.get("status")))
        update = as_dict(params.get("update"))
        if not items and update.get("sessionUpdate") == "agent_message_chunk":  # A warning may precede any turn.
            notice = self.status_text(as_str(as_dict(update.get("content")).get("text")), update)
            return [notice] if notice else []
        if not items and update.get("status") == "failed" and self._failure:  # A cut-off call is never announced.
            return [NextMessage()]
        if self._warnings and any(isinstance(item, Reply) for item in items):
            items, self._warnings = [*self._warnings, *items], []
        for item in items:
            self._note(item)
        return items

    def _note(self, item: Mapped) -> None:
        if isinstance(item, TextDelta) and item.parent_id is None:
            self._failure = None
            self._reply.add(item.text)
        elif isinstance(item, ToolCall | End):
            self._failure, self._reply = None, LastReply()
        elif isinstance(item, Notice):
            for reason, words in _NOT_WHOLE.items():
                if item.message.startswith(words):
                    self._failure = End(stop_reason=reason)

    def _map_status(self, event: str, status: Frame) -> list[Mapped]:
        if event == "usage":  # A model call is over.
            self._reply.close()
        elif event == "pause":  # It says `end_turn` for these too.
            why = as_str(as_dict(status.get("turnOutcome")).get("reason"))
            self._failure = End(TurnError("model", why), stop_reason="budget" if "budget" in why else None)
        summary = as_str(as_dict(status.get("finalReadiness")).get("summary"))
        corrections = self._reply.corrections(summary) if event == "completion" else []
        if not (used := as_dict(as_dict(status.get("usage")).get("turn"))):
            return corrections
        before, self._totals = self._totals, Totals.read(used)
        return [*corrections, *self._totals.since(before)]
