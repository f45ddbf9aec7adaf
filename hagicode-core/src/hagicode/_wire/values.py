"""Reads a frame's fields without trusting their types, so that a mapper raises nothing."""

import math
from typing import Any

from hagicode._events import Choice, PlanStep
from hagicode._results import ErrorKind

Frame = dict[str, Any]

_LARGEST_COUNT = 2**63


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_dicts(value: object) -> list[dict[str, Any]]:
    """The objects in a list."""
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_str(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_int(value: object) -> int | None:
    return value if type(value) is int and abs(value) < _LARGEST_COUNT else None


def as_float(value: object) -> float | None:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return as_int(value)


def text_of(content: object) -> str:
    """The text in a string, or in a list of content blocks such as `{"type": "text", "text": ...}`."""
    if isinstance(content, str):
        return content
    return "\n".join(text for block in as_dicts(content) if (text := as_str(block.get("text"))))


def choices_of(options: object) -> tuple[Choice, ...]:
    """A question's offered answers, from a list of objects with `label` and `description`."""
    return tuple(Choice(as_str(item.get("label")), as_str(item.get("description"))) for item in as_dicts(options))


def plan_step(text: object, status: object) -> PlanStep:
    """A step from any of the spellings that CLIs use for its status."""
    if status in ("in_progress", "inProgress"):
        return PlanStep(as_str(text), "in_progress")
    return PlanStep(as_str(text), "completed" if status in ("completed", "done") else "pending")


def kind_of_status(status: int | None) -> ErrorKind:
    """The error kind for a model endpoint's HTTP status."""
    return "auth" if status in (401, 403) else "rate_limit" if status in (402, 429) else "model"
