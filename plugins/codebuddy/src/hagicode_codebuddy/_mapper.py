"""Corrects a frame before the shared mapper reads it."""

from collections.abc import Sequence
from typing import Any

import hagicode_acp
from hagicode.plugin import Frame, Mapped, hookimpl


@hookimpl
def map_event(frame: Frame, state: Any) -> Sequence[Mapped]:
    if _is_completed_too_soon(frame):
        params = frame["params"]
        frame = {**frame, "params": {**params, "update": {**params["update"], "status": "pending"}}}
    return hagicode_acp.map_event(frame, state)


def _is_completed_too_soon(frame: Frame) -> bool:
    """On the Responses API, a call is sent as completed once its input is: before it is asked about or run."""
    try:
        update = frame["params"]["update"]
        if update["sessionUpdate"] != "tool_call" or update["status"] != "completed" or "rawOutput" in update:
            return False
        return bool(update["_meta"]["codebuddy.ai/toolArgumentsComplete"])
    except (KeyError, TypeError):
        return False
