"""Which of the main agent's replies make up the answer, and how the last one ended."""

from collections.abc import Iterator
from typing import Any

from hagicode import TextDiscarded
from hagicode.plugin import Mapped, NextMessage, RestartMessage, StopReason, as_dict, as_str
from hagicode_copilot._state import Turn

_SIDE_JOBS = ("conversation-sampling", "conversation-background", "conversation-compaction")
_FINISHES: dict[str, StopReason] = {"length": "token_limit", "content_filter": "refusal"}


def follow_answer(kind: str, data: dict[str, Any], turn: Turn) -> Iterator[Mapped]:
    match kind:
        case "user.message":
            turn.accepted, turn.answering, turn.aside, turn.stop_reason = True, True, False, None
        case "system.notification" if as_dict(data.get("kind")).get("type") == "shell_detached_completed":
            turn.aside |= not turn.answering
        case "system.notification":
            turn.answering, turn.aside = True, False
        case "assistant.message":
            turn.answering = bool(data.get("toolRequests"))
        case _ if turn.aside:
            return
        case "assistant.turn_start":  # One for each model call. After the token limit, the model is told to go on.
            yield NextMessage(continues=turn.stop_reason == "token_limit")
            turn.stop_reason = turn.phase = None
        case "assistant.message_start":  # A reply is split at each stretch of reasoning, and between phases.
            if turn.phase not in (None, phase := as_str(data.get("phase"))):
                yield NextMessage()
            turn.phase = phase
        case "assistant.turn_retry":
            turn.stop_reason = turn.phase = None
            yield RestartMessage()
        case "assistant.usage" if data.get("interactionType") not in _SIDE_JOBS:
            is_filtered = data.get("contentFilterTriggered")
            turn.stop_reason = "refusal" if is_filtered else _FINISHES.get(as_str(data.get("finishReason")))


def follow_subagent(kind: str, parent: str, turn: Turn) -> Iterator[Mapped]:
    if kind in ("assistant.turn_start", "assistant.turn_retry"):
        text = "".join(turn.subagent_text.pop(parent, ()))
        if text and kind == "assistant.turn_retry":
            yield TextDiscarded(text, parent_id=parent)
