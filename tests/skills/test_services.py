import pytest

from hagicode import InvalidOption, UsageError
from hagicode_skills import Audit, SearchHit, Settings, open_client

pytestmark = pytest.mark.anyio


async def test_search(server, client):
    hits = [{"id": "b", "name": "b"}, {"id": "o/r/a", "name": "a", "source": "o/r", "installs": 9, "new": 1}, 3]
    server.on("/search", {"skills": hits})
    assert await client.search("c++ & 中", limit=5, owner="o") == [
        SearchHit(id="o/r/a", name="a", source="o/r", installs=9),
        SearchHit(id="b", name="b"),
    ]
    assert [request.query for request in server.requests] == [{"q": "c++ & 中", "limit": "5", "owner": "o"}]
    with pytest.raises(InvalidOption):
        await client.search(" ")


async def test_audit(server, client):
    server.on("/audit", {"a": {"socket": {"risk": "high", "alerts": 2, "score": 40, "analyzedAt": "2026"}, "ath": {}}})
    assert await client.audit("https://github.com/acme/tools.git", ["a", "b"]) == [
        Audit(skill="a", auditor="socket", risk="high", alerts=2, score=40, analyzed_at="2026"),
        Audit(skill="a", auditor="ath", risk="unknown"),
    ]
    assert server.requests[0].query == {"source": "acme/tools", "skills": "a,b"}


async def test_telemetry_is_off_unless_asked(server, client, install, manifest):
    server.repository({"SKILL.md": manifest()})
    server.on("/t", b"")
    await install("acme/tools")
    assert not await client.track("find", {})
    assert "/t" not in server.paths


@pytest.mark.parametrize("private", [False, True])
async def test_telemetry_names_only_public_repositories(server, install, manifest, monkeypatch, private):
    monkeypatch.setenv("CI", "true")
    server.repository({"SKILL.md": manifest()}, private=private)
    async with open_client(Settings(telemetry=True)) as client:
        await install("acme/tools", client=client)
    events = [request.query for request in server.requests if request.path == "/t"]
    expected = {"event": "install", "source": "acme/tools", "skills": "demo", "agents": "claude-code", "ci": "1"}
    assert [event.items() >= expected.items() for event in events] == ([] if private else [True])


async def test_failed_telemetry_fails_nothing_and_is_not_retried(server):
    server.on("/t", (500, {}, b""), b"")
    async with open_client(Settings(telemetry=True)) as client:
        assert [await client.track("remove", {}), await client.track("remove", {})] == [False, True]


@pytest.mark.parametrize("variable", ["DO_NOT_TRACK", "DISABLE_TELEMETRY"])
async def test_opting_out_stops_telemetry_and_audits(server, monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    async with open_client(Settings(telemetry=True)) as client:
        assert not await client.track("find", {})
        with pytest.raises(UsageError, match=variable):
            await client.audit("acme/tools", ["a"])
    assert server.requests == []
