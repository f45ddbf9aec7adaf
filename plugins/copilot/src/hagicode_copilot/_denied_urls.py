"""The plain CLI keeps the `deniedUrls` of its settings, but its server leaves them to the host."""

import json
from pathlib import Path
from typing import Any

from hagicode import Notice
from hagicode.plugin import CallFailed, Frame, JsonRpc, Wire, as_dict, as_list, as_str
from hagicode_copilot._checkout import repository_of

_USER_SETTINGS = "user.settings.get"
_MOST_BYTES = 1024 * 1024


async def url_rules(wire: Wire, rpc: JsonRpc, folder: Path) -> list[Frame]:
    patterns = []
    try:
        settings = as_dict(as_dict(await wire.call(rpc.request(_USER_SETTINGS, {}))).get("settings"))
        patterns += as_list(as_dict(settings.get("deniedUrls")).get("value"))
    except CallFailed as error:
        wire.emit(_lost("Copilot's settings", error.message))
    repository = repository_of(folder)
    for name in (".github/copilot/settings.json", ".github/copilot/settings.local.json"):
        try:
            patterns += _denied_in(repository / name)
        except (OSError, ValueError, RecursionError) as error:
            wire.emit(_lost(name, str(error)))
    urls = filter(None, (as_str(pattern).strip() for pattern in patterns))
    return [{"kind": "url", "argument": url if "://" in url else f"https://{url}"} for url in urls]


def _denied_in(path: Path) -> list[Any]:
    """The server does not tell a repository's settings."""
    if not path.is_file():
        return []
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError("it is larger than 1 MiB")
    content = path.read_bytes()
    return as_list(as_dict(json.loads(content)).get("deniedUrls")) if b"deniedUrls" in content else []


def _lost(source: str, reason: str) -> Notice:
    return Notice("warning", f"Your own rules in `deniedUrls` of {source} cannot be read, and are not kept: {reason}")


def upgrade_recording(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The first release did not ask for the settings, which is the call after `connect`."""
    calls = [entry for entry in entries if entry["dir"] == "in" and "method" in entry["data"]]
    if len(calls) < 2 or calls[1]["data"]["method"] == _USER_SETTINGS:
        return entries
    replies = [entry for entry in entries if entry["dir"] == "out" and "method" not in as_dict(entry["data"])]
    for frame in (as_dict(entry["data"]) for entry in [*calls, *replies]):
        if isinstance(frame.get("id"), int) and frame["id"] > 1:
            frame["id"] += 1
    call, reply = {"jsonrpc": "2.0", "id": 2, "method": _USER_SETTINGS}, {"jsonrpc": "2.0", "id": 2, "result": {}}
    position = entries.index(calls[1])
    return [*entries[:position], {"dir": "in", "data": call}, {"dir": "out", "data": reply}, *entries[position:]]
