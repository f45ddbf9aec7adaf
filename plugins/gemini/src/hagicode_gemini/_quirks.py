"""Where Gemini 0.72 departs from the protocol. It says `end_turn` after nearly every reply that went wrong."""

import re

import attrs

from hagicode import Notice, TextDelta, TurnError, Usage
from hagicode.plugin import End, Frame, Mapped, RestartMessage, StopReason, as_dict, as_int, as_str
from hagicode_acp import Ending, Quirks, Tool
from hagicode_gemini._asking import with_asker
from hagicode_gemini._calls import read_call
from hagicode_gemini._options import GeminiOptions
from hagicode_gemini._settings import Settings
from hagicode_gemini._user_rules import UserRules
from hagicode_gemini._warnings import start_warnings

_RETRY = re.compile(r"\[Retry \d+/\d+\] (.*)\. Retrying in \d+s\.\.\.", re.DOTALL)
_DEAD_SERVER = re.compile(r"\[MCP error\] Error during discovery for MCP server ('.*?'): (.*?)(?: \w*Error: |$)")
_CAUSES: dict[str, StopReason] = {
    "MAX_TOKENS_EXCEEDED": "token_limit",
    "SAFETY_BLOCKED": "refusal",
    "RECITATION_BLOCKED": "refusal",
    "OTHER_BLOCKED": "refusal",
}
_BROKEN = TurnError("model", "The model's stream ended before its reply did")


class Gemini(Quirks[GeminiOptions]):
    modes = ("default",)
    unasking_modes = ("autoEdit", "yolo")
    command_marks = "/$"

    _latest_cause = ""  # A subagent's retries are announced too.
    _retried_for = ""  # Why the reply was started again, until something comes of it.
    _is_reply_finished = False
    _marks_finished_replies = False

    def __init__(self, options: GeminiOptions) -> None:
        super().__init__(options)
        settings = Settings(options)
        self._rules = UserRules(options, settings)
        self._mode = options.mode or "default"
        self._warnings = list(start_warnings(options, settings, self._rules))
        self._estimate = 0  # The turn's tokens so far, which are not split by kind until its end.

    def opening(self, text: str) -> str:
        return "" if re.fullmatch(r"\[MODE_UPDATE\] \w+", text) else text

    def tool(self, tool: Tool) -> Tool:
        return read_call(tool)

    def permission_request(self, tool: Tool) -> Tool:
        return with_asker(tool, self._mode, self.options, self._rules)

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        if "stderr" in frame:
            dead = _DEAD_SERVER.search(as_str(frame["stderr"]))
            return [Notice("warning", f"The MCP server {dead[1]} did not start: {dead[2]}")] if dead else []
        if "agentCapabilities" in as_dict(frame.get("result")):
            return [*items, *(Notice("warning", words) for words in self._warnings)]
        if items and isinstance(items[-1], End):
            items = self._settle_usage(items)
        update = as_dict(as_dict(frame.get("params")).get("update"))
        kind = update.get("sessionUpdate")
        if kind == "agent_thought_chunk" and items:
            return self._map_thought(update, items)
        if kind == "usage_update":  # It is sent for a reply that has a finish reason, and for no other.
            self._is_reply_finished = self._marks_finished_replies = True
            if self.options.ask_always and (used := as_int(update.get("used"))):
                self._estimate += used
                return [*items, Usage(input_tokens=used)]
        elif kind in ("tool_call", "tool_call_update") or any(isinstance(item, TextDelta | End) for item in items):
            self._retried_for, self._is_reply_finished = "", False
        return items

    def _settle_usage(self, items: list[Mapped]) -> list[Mapped]:
        """The totals take the estimate's place. A turn that is cancelled or fails has none, and keeps it."""
        estimate, self._estimate = Usage(input_tokens=-self._estimate), 0
        return [item + estimate if isinstance(item, Usage) else item for item in items]

    def _map_thought(self, update: Frame, items: list[Mapped]) -> list[Mapped]:
        text = as_str(as_dict(update.get("content")).get("text"))
        if as_dict(update.get("_meta")).get("retry") is True:
            self._retried_for, self._is_reply_finished = self._latest_cause, False
            self._marks_finished_replies |= self._latest_cause == "NO_FINISH_REASON"
            return [RestartMessage()]
        if retry := _RETRY.fullmatch(text):
            self._latest_cause = retry[1]
            return [Notice("retry", text)]
        return items

    def end(self, end: End, ending: Ending) -> End:
        if ending.result.get("stopReason") == "max_tokens":  # It means the context, and calls no model.
            return attrs.evolve(end, stop_reason="context_limit")
        if ending.result.get("stopReason") != "end_turn":
            return end
        if self._retried_for in _CAUSES:
            return End(stop_reason=_CAUSES[self._retried_for])
        if self._retried_for not in ("", "NO_RESPONSE_TEXT", "THINKING_ONLY_RESPONSE"):
            return End(TurnError("model", f"Gemini gave up on the model's reply: {self._retried_for}"))
        if self._retried_for:
            return End(stop_reason="empty")
        if ending.is_command or self._is_reply_finished:
            return end
        if ending.is_empty and as_dict(ending.result.get("usage")).get("inputTokens") == 0:
            return End(stop_reason="blocked")
        return End(_BROKEN) if ending.spoke_last and self._marks_finished_replies else end
