import io
import os
import stat
import tarfile
import zipfile

import pytest

from hagicode_skills import DigestMismatch, InvalidResponse, InvalidSkill, NotFound

pytestmark = pytest.mark.anyio
INDEX = "/.well-known/agent-skills/index.json"
OLD_INDEX = "/.well-known/skills/index.json"


def tar(files, kind=tarfile.REGTYPE):
    """`kind` is for the last member."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o4755 if name.endswith(".sh") else 0o644
            if name == [*files][-1]:
                member.type, member.linkname = kind, "../outside"
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zipped(files, kind=stat.S_IFREG):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (kind | (0o4755 if name.endswith(".sh") else 0o644)) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


both_formats = pytest.mark.parametrize("pack", [tar, zipped])


@pytest.fixture
def refused(install, project):
    async def refused(cause, error=InvalidSkill):
        before = sorted(project.parent.rglob("*"))
        with pytest.raises(error, match=cause):
            await install()
        assert sorted(project.parent.rglob("*")) == before

    return refused


async def test_discovery_tries_the_path_and_then_the_host(server, client, install, manifest):
    server.publish_legacy({"SKILL.md": manifest()})
    server.on(f"/docs{INDEX}", b"<html>")
    server.on(INDEX, (403, {}, b""))
    index = await client.discover(f"{server.url}/docs/")
    assert server.paths == [f"/docs{INDEX}", f"/docs{OLD_INDEX}", INDEX, OLD_INDEX]
    assert (index.version, index.widened, index.skills[0].files) == ("0.1", True, ("SKILL.md",))
    with pytest.raises(NotFound, match="but its host does"):
        await install(f"{server.url}/docs")


@pytest.mark.parametrize("path", ["/docs", f"/docs{INDEX}", "/docs?key=secret"])
async def test_a_path_with_an_index_of_its_own(server, install, manifest, path):
    server.publish(manifest(), under="/docs")
    skill = await install(server.url + path)
    assert (skill.path / "SKILL.md").read_bytes() == manifest()
    assert skill.digest.startswith("sha256:") and skill.source == server.url + path.partition("?")[0]


async def test_urls_are_relative_to_where_the_index_really_is(server, serve, install, manifest):
    (other := serve()).publish(manifest(), under="/moved")
    server.on(INDEX, (301, {"Location": f"{other.url}/moved{INDEX}"}, b""))
    assert (await install()).description == "Does things."


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"type": "plugin"}, "type"),
        ({"name": "../up"}, "name"),
        ({"description": "x" * 1025}, "description"),
        ({"digest": "md5:00"}, "digest"),
        ({"url": "file:///skill"}, "address"),
    ],
)
async def test_an_unusable_entry_is_skipped_with_a_reason(server, client, entry, reason):
    server.publish(b"", **entry)
    index = await client.discover(server.url)
    assert index.skills == () and reason in index.skipped[0][1]


async def test_no_index_an_unknown_schema_and_an_unknown_skill(server, refused, manifest):
    await refused("publishes no skills", NotFound)
    server.on(INDEX, {"$schema": "9.0", "skills": []})
    await refused("unknown schema", InvalidResponse)
    server.publish(manifest("other"), name="other")
    await refused("It has: other", NotFound)


async def test_a_legacy_index_gives_each_file(server, install, manifest):
    server.publish_legacy({"SKILL.md": manifest(), "notes/a b#1.md": b"note"})
    skill = await install()
    assert (skill.path / "notes/a b#1.md").read_bytes() == b"note" and skill.digest is None


async def test_a_legacy_skill_with_a_missing_or_escaping_file(server, refused, manifest):
    server.publish_legacy({"SKILL.md": manifest(), "../x": b""})
    await refused("leaves its folder")
    assert server.paths[-1] == OLD_INDEX
    server.publish_legacy({"SKILL.md": manifest(), "x": (404, {}, b"")})
    await refused("demo/x", NotFound)


@both_formats
async def test_an_archive(server, install, manifest, pack):
    server.publish(pack({"./SKILL.md": manifest(), "scripts/run.sh": b"#!/bin/sh"}), type="archive")
    path = (await install()).path
    assert (path / "scripts/run.sh").read_bytes() == b"#!/bin/sh"
    if os.name == "posix":
        assert (path / "scripts/run.sh").stat().st_mode & 0o7100 == 0o100
        assert (path / "SKILL.md").stat().st_mode & 0o111 == 0


async def test_a_skill_made_on_windows(server, install, manifest):
    crlf = manifest().replace(b"\n", b"\r\n")
    server.publish(zipped({"skill.md": b"\xef\xbb\xbf" + crlf, "notes\\a.md": b"a"}), type="archive")
    skill = await install()
    assert skill.description == "Does things." and (skill.path / "SKILL.md").read_bytes() == crlf
    assert (skill.path / "notes" / "a.md").exists()


@pytest.mark.parametrize("type", ["skill-md", "archive"])
async def test_the_digest_is_checked_first(server, refused, type):
    server.publish(b"anything", type=type, digest="sha256:" + "0" * 64)
    await refused("index says sha256:000", DigestMismatch)


@both_formats
@pytest.mark.parametrize(
    "path",
    ["../x", "a/../../x", "{tmp}/x", "..\\x", "C:x", ".git/config", "nul.txt", "a/.. ", "skill.MD", "SKILL.md/x"],
)
async def test_unsafe_paths(server, refused, manifest, pack, path, tmp_path):
    server.publish(pack({"SKILL.md": manifest(), path.format(tmp=tmp_path): b"x"}), type="archive")
    await refused("the path")


@pytest.mark.parametrize(
    ("pack", "kind"), [(tar, tarfile.SYMTYPE), (tar, tarfile.LNKTYPE), (tar, tarfile.FIFOTYPE), (zipped, stat.S_IFLNK)]
)
async def test_links(server, refused, manifest, pack, kind):
    server.publish(pack({"SKILL.md": manifest(), "link": b""}, kind), type="archive")
    await refused("is a link")


@both_formats
async def test_the_limits(server, client, refused, manifest, pack):
    files = {"SKILL.md": manifest(), **{str(number): b"" for number in range(999)}}
    server.publish(pack(files), type="archive")
    assert len((await client.download(server.url, "demo")).files) == 1000
    server.publish(pack({**files, "more": b""}), type="archive")
    await refused("more than 1000 files")
    server.publish(pack({"SKILL.md": manifest(), "zeros": bytes(50 * 2**20)}), type="archive")
    await refused("larger than 50 MiB")


async def test_an_oversized_download_is_refused_unread(server, refused):
    server.publish(b"", url="/huge")
    server.on("/huge", (200, {"Content-Length": 2**40}, b""))
    await refused("larger than 50 MiB")


@both_formats
async def test_a_damaged_or_wrapped_archive(server, refused, manifest, pack):
    server.publish(pack({"SKILL.md": manifest()})[:-10], type="archive")
    await refused("cannot be read")
    server.publish(pack({"demo/SKILL.md": manifest()}), type="archive")
    await refused("at its root")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html>", "front matter"),
        (b"---\nname: demo\n---\n", "description"),
        (b"---\nname: [\n---\n", "not YAML"),
        (b"---\nname: demo\ndescription: d\nmetadata:\n  internal: true\n---\n", "internal"),
    ],
)
async def test_a_skill_that_is_not_for_agents(server, refused, content, cause):
    server.publish(content)
    await refused(cause)
