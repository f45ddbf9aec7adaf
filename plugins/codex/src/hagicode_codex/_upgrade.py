"""Lets a recording from an earlier release play against today's frames."""

from typing import Any

from hagicode.plugin import as_dict
from hagicode_codex._requests import NO_REASONS
from hagicode_codex._rollout import add_findings

Entry = dict[str, Any]

_READ_ID = 2  # The call after `initialize`.


def upgrade_recording(entries: list[Entry]) -> list[Entry]:
    return add_findings(_add_config_layers(entries))


def _calls(entries: list[Entry], *methods: str) -> list[Entry]:
    return [entry for entry in entries if entry["dir"] == "in" and as_dict(entry.get("data")).get("method") in methods]


def _add_config_layers(entries: list[Entry]) -> list[Entry]:
    """Such a recording read the config only for `api_key`, and gave the model no reasons."""
    reads, greetings = _calls(entries, "config/read"), _calls(entries, "initialized")
    if not greetings or any("includeLayers" in as_dict(read["data"].get("params")) for read in reads):
        return entries
    config: dict[str, Any] = {}
    upgraded = []
    for entry in entries:
        frame = as_dict(entry.get("data"))
        is_of_our_call = entry["dir"] == ("in" if "method" in frame else "out") and isinstance(frame.get("id"), int)
        if is_of_our_call and reads and frame["id"] == _READ_ID:
            config = as_dict(as_dict(frame.get("result")).get("config"))
            continue
        if is_of_our_call and not reads and frame["id"] >= _READ_ID:
            frame["id"] += 1
        upgraded.append(entry)
    read = {"method": "config/read", "params": {"cwd": "<cwd>", "includeLayers": True}, "id": _READ_ID}
    added = [("in", read), ("out", {"method": NO_REASONS})]
    added.append(("out", {"id": _READ_ID, "result": {"layers": [{"config": config}]}}))
    after = upgraded.index(greetings[0]) + 1
    upgraded[after:after] = [{**greetings[0], "dir": direction, "data": data} for direction, data in added]
    return upgraded
