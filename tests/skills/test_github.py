import os

import pytest

from hagicode import InvalidOption
from hagicode_skills import DigestMismatch, InvalidResponse, InvalidSkill, NotFound, Repository

pytestmark = pytest.mark.anyio


async def test_metadata(server, client):
    server.repository({}, private=True)
    assert await client.repository("acme/tools") == Repository(name="acme/tools", private=True, default_branch="trunk")
    with pytest.raises(NotFound, match="private repository needs GITHUB_TOKEN"):
        await client.repository("acme/absent")


async def test_the_tree_tries_head_main_and_master(server, client):
    server.repository({"a": b""}, ref="master")
    assert (await client.tree("acme/tools")).ref == "master"
    assert [path.rpartition("/")[2] for path in server.paths] == ["HEAD", "main", "master"]
    with pytest.raises(NotFound):
        await client.tree("acme/tools#v1")


async def test_a_truncated_tree_is_completed(server, client):
    entries = server.repository({f"{a}/{b}/{c}": b"" for a in "xy" for b in "pq" for c in "12"}, longest_listing=3)
    assert sorted(entry.path for entry in (await client.tree("acme/tools")).entries) == sorted(entries)
    server.requests.clear()
    assert [entry.path for entry in (await client.tree("acme/tools/y/q")).entries] == ["y/q", "y/q/1", "y/q/2"]
    assert not any(path.endswith(entries["x"]["sha"]) for path in server.paths)


async def test_a_tree_that_cannot_be_completed_is_an_error(server, client):
    server.repository({"a": b"", "b": b""}, longest_listing=1)
    with pytest.raises(InvalidResponse, match="cannot list all"):
        await client.tree("acme/tools")


@pytest.mark.parametrize(
    ("source", "ref"),
    [
        ("acme/tools", "HEAD"),
        ("github.com/acme/tools/", "HEAD"),
        ("https://GitHub.com/acme/tools.git", "HEAD"),
        ("git@github.com:acme/tools.git", "HEAD"),
        ("acme/tools/skills#release/1", "release/1"),
        ("https://github.com/acme/tools/tree/v1/skills/demo", "v1"),
        ("https://github.com/acme/tools/blob/v1/skills/demo/SKILL.md?plain=1#L2", "v1"),
    ],
)
async def test_install_takes_only_the_skills_folder(server, install, manifest, source, ref):
    files = {"skills/demo/SKILL.md": manifest(), "skills/demo/run": b"x", "skills/demo-2/SKILL.md": manifest("demo-2")}
    entries = server.repository(files, ref=ref, modes={"skills/demo/run": "100755"})
    skill = await install(source)
    assert sorted(path.name for path in skill.path.iterdir()) == [".hagicode-skill.json", "SKILL.md", "run"]
    assert os.access(skill.path / "run", os.X_OK)
    assert skill.digest == f"git:{entries['skills/demo']['sha']}"
    assert sum(path.startswith("/api/") for path in server.paths) == 1


async def test_with_a_token_everything_comes_from_the_api(server, install, manifest, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "dummy-token")
    server.repository({"SKILL.md": manifest(), "big": bytes(100_000)})
    assert ((await install("acme/tools")).path / "big").read_bytes() == bytes(100_000)
    assert {(r.path[:5], r.headers["Authorization"]) for r in server.requests} == {("/api/", "Bearer dummy-token")}


async def test_each_file_is_checked_against_the_tree(server, install, manifest, project):
    sha = server.repository({"demo/SKILL.md": manifest()})["demo/SKILL.md"]["sha"]
    server.on("/raw/acme/tools/HEAD/demo/SKILL.md", manifest("stale"))
    assert ((await install("acme/tools")).path / "SKILL.md").read_bytes() == manifest()
    server.on(f"/api/repos/acme/tools/git/blobs/{sha}", {"content": "eA=="})
    with pytest.raises(DigestMismatch, match=sha):
        await install("acme/tools", agent="codex")
    assert not (project / ".agents").exists()


async def test_a_skill_is_found_by_the_name_in_its_file(server, install, manifest):
    server.repository({"a/SKILL.md": b"junk", "b/SKILL.md": manifest("other"), "c/SKILL.md": manifest("PDF Tools")})
    assert (await install("acme/tools", "PDF Tools")).name == "pdf-tools"
    with pytest.raises(NotFound, match="It has: other, pdf-tools"):
        await install("acme/tools")


async def test_copies_give_way_and_rivals_are_not_guessed(server, install, manifest):
    server.repository({".claude/demo/SKILL.md": b"copy", "a/demo/SKILL.md": manifest(), "t/t/demo/SKILL.md": b"test"})
    assert (await install("acme/tools")).description == "Does things."
    server.repository({"a/demo/SKILL.md": manifest(), "b/demo/SKILL.md": manifest(more="x: y\n")})
    with pytest.raises(NotFound, match="a/demo, b/demo"):
        await install("acme/tools", force=True)


@pytest.mark.parametrize("mode", ["120000", "160000"])
async def test_links_and_submodules_are_refused_before_any_download(server, install, manifest, mode):
    server.repository({"demo/SKILL.md": manifest(), "demo/x": b"../.."}, modes={"demo/x": mode})
    with pytest.raises(InvalidSkill, match="demo/x"):
        await install("acme/tools")
    assert len(server.requests) == 1


@pytest.mark.parametrize("source", ["", "tools", "acme/..", "folder", "ftp://127.0.0.1/x", "acme/tools#../x"])
async def test_a_bad_source(server, install, source):
    with pytest.raises(InvalidOption, match="OWNER/NAME"):
        await install(source)
    assert server.requests == []
