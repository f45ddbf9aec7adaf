"""The hook payloads of Claude Code, Codex and Gemini, which share a shape."""

from collections.abc import Mapping
from typing import Any

import attrs

from hagicode_observe._states import Reading, State


def text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def read_shared_hook(payload: Mapping[str, Any], particular: Reading | None) -> Reading | None:
    """The adapter's own reading if it has one, else that of an event common to the three, with its conversation."""
    reading = particular or _read_common(payload)
    conversation = text(payload.get("session_id")) or text(payload.get("thread-id"))
    return reading and attrs.evolve(reading, conversation=conversation)


def _read_common(payload: Mapping[str, Any]) -> Reading | None:
    match payload:
        case {"hook_event_name": "SessionStart", "source": "compact"}:
            return None
        case {"hook_event_name": "SessionStart"} | {"hook_event_name": "SessionEnd", "reason": "clear" | "resume"}:
            return Reading(State.READY)
        case {"hook_event_name": "SessionEnd"}:
            return Reading(State.EXITED)
        case {"hook_event_name": "UserPromptSubmit" | "PostToolUse" | "PostToolUseFailure"}:
            return Reading(State.RUNNING)
        case {"hook_event_name": "PermissionRequest"}:
            return Reading(State.WAITING_FOR_USER, "permission", message=text(payload.get("tool_name")))
        case {"hook_event_name": "Stop"}:
            return Reading(State.TURN_COMPLETE_WAITING, answer=text(payload.get("last_assistant_message")))
    return None
