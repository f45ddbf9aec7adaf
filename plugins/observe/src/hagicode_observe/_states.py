"""The state model."""

import enum
import json
from typing import Literal

import attrs

FORMAT_VERSION = 1

Reason = Literal["permission", "question", "interrupted", "turn_failed"]
Confidence = Literal["high", "medium", "low"]
Mode = Literal["config", "hybrid", "pty_fallback"]


class State(enum.StrEnum):
    STARTING = "starting"
    READY = "ready"
    RUNNING = "running"
    WAITING_FOR_USER = "waiting_for_user"
    TURN_COMPLETE_WAITING = "turn_complete_waiting"
    EXITED = "exited"
    ERROR = "error"


IDLE = (State.READY, State.TURN_COMPLETE_WAITING)
FINAL = (State.EXITED, State.ERROR)


@attrs.frozen
class Reading:
    """What one source says. `READY` means "not working" here: the source cannot tell how a turn ended."""

    state: State
    reason: Reason | None = None
    confidence: Confidence = attrs.field(default="high", kw_only=True)
    detector: str | None = attrs.field(default=None, kw_only=True)
    message: str | None = attrs.field(default=None, kw_only=True)
    answer: str | None = attrs.field(default=None, kw_only=True)
    conversation: str | None = attrs.field(default=None, kw_only=True)


@attrs.frozen(kw_only=True)
class Change:
    """A terminal's new state. `time` is in seconds since the epoch."""

    terminal: str
    agent: str
    state: State
    reason: Reason | None = None
    detector: str
    confidence: Confidence = "high"
    message: str | None = None
    exit_code: int | None = None
    time: float

    def to_json(self) -> str:
        """One line, as `hagicode watch --events` writes it."""
        return json.dumps({"version": FORMAT_VERSION, **attrs.asdict(self)})
