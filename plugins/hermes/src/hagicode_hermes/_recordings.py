"""Recordings from before the session was loaded again after a change of model."""

from typing import Any

from hagicode.plugin import as_dict

_OPENINGS = ("session/new", "session/load", "session/resume")


def upgrade_recording(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Adds each missing `session/load`. It takes a call's number, so the later ones move up."""
    upgraded: list[dict[str, Any]] = []
    place: dict[str, Any] = {}
    change: dict[str, Any] = {}
    numbers: dict[int, int] = {}
    added = 0
    for position, entry in enumerate(entries):
        upgraded.append(entry)
        frame = as_dict(entry["data"])
        if not isinstance(number := frame.get("id"), int):
            continue
        if _is_call(entry):
            frame["id"] = numbers[number] = number + added
            place = frame["params"] if frame["method"] in _OPENINGS else place
            change = frame if frame["method"] == "session/set_model" else {}
        elif entry["dir"] == "out" and "method" not in frame:
            frame["id"] = numbers.get(number, number)
            if frame["id"] != change.get("id") or "result" not in frame or not place.get("mcpServers"):
                continue
            if next((it["data"]["method"] for it in entries[position:] if _is_call(it)), None) != "session/load":
                added += 1
                head = {"jsonrpc": "2.0", "id": frame["id"] + 1}
                params = {**place, "sessionId": change["params"]["sessionId"]}
                upgraded.append({"dir": "in", "data": {**head, "method": "session/load", "params": params}})
                upgraded.append({"dir": "out", "data": {**head, "result": {}}})
    return upgraded


def _is_call(entry: dict[str, Any]) -> bool:
    return entry["dir"] == "in" and {"id", "method"} <= as_dict(entry["data"]).keys()
