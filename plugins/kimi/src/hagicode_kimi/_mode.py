"""Kimi 2.1 says that a session is in the mode `default`, also when its settings or an earlier process chose another."""

from typing import Any

from hagicode.plugin import Frame, as_dict

RESET_CALL = "mode-reset"


def reset(session_id: str) -> Frame:
    params = {"sessionId": session_id, "modeId": "default"}
    return {"jsonrpc": "2.0", "id": RESET_CALL, "method": "session/set_mode", "params": params}


def upgrade_recording(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The first release believed it."""
    frames = [as_dict(entry["data"]) for entry in entries]
    opening = next((f for f in frames if f.get("method") in ("session/new", "session/resume", "session/load")), None)
    if opening is None or any(frame.get("id") == RESET_CALL for frame in frames):
        return entries
    for after, frame in enumerate(frames, 1):
        if frame.get("id") == opening["id"] and "result" in frame:
            call = reset(opening["params"].get("sessionId") or frame["result"]["sessionId"])
            reply = {"jsonrpc": "2.0", "id": RESET_CALL, "result": {}}
            return [*entries[:after], {"dir": "in", "data": call}, {"dir": "out", "data": reply}, *entries[after:]]
    return entries
