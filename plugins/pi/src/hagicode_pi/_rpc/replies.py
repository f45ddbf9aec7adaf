"""Which of the model's replies in a turn make up the answer."""

from typing import Literal

from hagicode import TextDelta, ThoughtDelta
from hagicode.plugin import Frame, Mapped, NextMessage, RestartMessage, StopReason, as_dicts, text_of

Purpose = Literal["answer", "reminder", "other work"]
"""What the model replies to: the caller's prompt, a nudge of the CLI's, or something that this turn did not start."""


class Replies:
    def __init__(self, purpose: Purpose = "answer") -> None:
        self.last: Frame = {}
        self.stop_reason: StopReason | None = "end"
        self.has_answer = False
        self.was_steered = False
        self._is_void = False
        self.turn_to(purpose)

    @property
    def are_afterthoughts(self) -> bool:
        """Nothing that befalls these replies makes the answer less whole."""
        return self.has_answer and self.purpose != "answer"

    def turn_to(self, purpose: Purpose) -> None:
        self.purpose = purpose
        self.delta: type[TextDelta | ThoughtDelta] = TextDelta if purpose == "answer" else ThoughtDelta

    def void_last(self) -> None:
        """If another reply follows, it takes the last one's place."""
        self._is_void = True

    def start(self) -> Mapped:
        is_retry, self._is_void = self._is_void, False
        if is_retry:
            return RestartMessage()
        return NextMessage(continues=self.stop_reason == "token_limit" and not self.was_steered)

    def finish(self, reply: Frame, stop_reason: StopReason | None) -> None:
        has_text = bool(text_of(reply.get("content")).strip())
        has_calls = any(block.get("type") == "toolCall" for block in as_dicts(reply.get("content")))
        adds_nothing = reply.get("stopReason") == "stop" and not (has_text or has_calls)
        if adds_nothing and (self.has_answer or self.stop_reason == "token_limit"):
            return
        self.last, self.stop_reason = reply, stop_reason
        self.has_answer = self.purpose == "answer" and reply.get("stopReason") == "stop" and has_text and not has_calls
