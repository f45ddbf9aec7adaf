"""The public services. These run only with HAGICODE_REAL_ONLINE_API_TESTS=1, and send one telemetry event."""

import os

import pytest

import hagicode_skills

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(os.environ.get("HAGICODE_REAL_ONLINE_API_TESTS") != "1", reason="calls the public services"),
]
REPOSITORY, SKILL = "vercel-labs/skills", "find-skills"


@pytest.fixture
def server():
    """Replaces the loopback server, so that the endpoints stay as they are."""


async def test_search(client):
    hits = await client.search("react", limit=5)
    assert 0 < len(hits) <= 5 and hits[0].installs > 0


async def test_discovery(client):
    site = os.environ.get("HAGICODE_SKILLS_TEST_SITE") or pytest.skip("set HAGICODE_SKILLS_TEST_SITE")
    index = await client.discover(site)
    assert (await client.download(site, index.skills[0].name)).files


async def test_audit(client):
    assert {audit.skill for audit in await client.audit(REPOSITORY, [SKILL])} == {SKILL}


async def test_telemetry():
    async with hagicode_skills.open_client(hagicode_skills.Settings(telemetry=True)) as client:
        assert await client.track("find", {"query": "hagicode-live-test", "resultCount": "0"})


async def test_github(client, project):
    assert not (await client.repository(REPOSITORY)).private
    assert any(entry.path.endswith("SKILL.md") for entry in (await client.tree(REPOSITORY)).entries)
    assert (await hagicode_skills.install(REPOSITORY, SKILL, agent="claude", cwd=project)).description
