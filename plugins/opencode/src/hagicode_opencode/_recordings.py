"""Lets recordings of release 0.1 play. Its conversations had no rules for reads and searches."""

from collections.abc import Iterator

from hagicode.plugin import Frame, as_dict, as_dicts, as_str
from hagicode_opencode import _v1_api, _v2_api

_RULE_LISTS = ("permission", "permissions")


def upgrade_recording(entries: list[Frame]) -> list[Frame]:
    exchanges = list(_exchanges(entries))
    sent = [as_dict(request.get("body")) for request, _ in exchanges]
    stored = [
        as_dict(body) for request, body in exchanges if request["method"] == "GET" and "/session/" in request["path"]
    ]
    holders = [body for body in sent if body.keys() & _RULE_LISTS] or stored
    created = [as_dict(body) for request, body in exchanges if request["path"] == "/api/session"]
    listings = {request["path"]: body for request, body in exchanges if request["path"].endswith("/agent") and body}
    if "/agent" in listings:
        key, agents = "permission", [_v1_api.agent_of(item) for item in as_dicts(listings["/agent"])]
        rules = {agent.name: _v1_api.session_rules(agent) for agent in agents}
    else:
        key, agents = "permissions", [_v2_api.agent_of(item) for item in as_dicts(listings.get("/api/agent"))]
        rules = {agent.name: _v2_api.session_rules(agent) for agent in agents}
    names = (as_str(body.get("agent")) for body in (*sent, *stored))
    agent = next((name for name in names if name in rules), next(iter(rules), ""))
    for holder in [*holders, *created] if agent else ():
        if old := as_dicts(holder.get(key)):
            holder[key] = old if {"glob", "grep", "lsp"} <= _actions(old) else rules[agent]
    return entries


def _actions(rules: list[Frame]) -> set[str]:
    return {as_str(rule.get("permission") or rule.get("action")) for rule in rules}


def _exchanges(entries: list[Frame]) -> Iterator[tuple[Frame, object]]:
    """Each request, and what its response holds."""
    bodies = {entry["data"]["id"]: entry["data"].get("body") for entry in entries if entry["dir"] == "response"}
    for request in (entry["data"] for entry in entries if entry["dir"] == "request"):
        body = bodies.get(request["id"])
        yield request, as_dict(body).get("data") if request["path"].startswith("/api/") else body
