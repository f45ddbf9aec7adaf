import anyio
import pytest

from hagicode import InvalidOption, Unsupported
from hagicode_skills import AlreadyInstalled, DigestMismatch, NotFound, SkillsError, installed, remove

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def published(server, manifest):
    server.publish(manifest())


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
@pytest.mark.parametrize(("name", "folder"), [("Claude", ".claude"), ("codex", ".agents"), ("qoder", ".qoder")])
async def test_install_list_remove(server, install, project, name, folder):
    skill = await install(agent=name)
    assert (skill.path, skill.source) == (project / folder / "skills/demo", server.url)
    assert list(skill.path.parent.iterdir()) == [skill.path]
    assert installed(cwd=project) == installed(agent=name, cwd=project) == [skill]
    assert installed(agent="kiro", cwd=project) == []
    assert remove("demo", agent=name, cwd=project) == skill
    assert list(skill.path.parent.iterdir()) == []
    with pytest.raises(NotFound):
        remove("demo", agent=name, cwd=project)


async def test_the_users_skills(install, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert (await install(cwd=None, user=True)).path == tmp_path / ".claude/skills/demo"
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "moved"))
    assert (await install(cwd=None, user=True)).path == tmp_path / "moved/skills/demo"


async def test_an_agent_without_project_skills_is_refused(install, project):
    with pytest.raises(Unsupported, match="--global"):
        await install(agent="hermes")
    assert list(project.iterdir()) == []


async def test_nothing_is_replaced_unasked_or_by_a_failed_install(server, install, manifest):
    (edit := (await install()).path / "mine").touch()
    with pytest.raises(AlreadyInstalled, match="--force"):
        await install()
    server.publish(manifest(), digest="sha256:" + "0" * 64)
    with pytest.raises(DigestMismatch):
        await install(force=True)
    assert edit.exists()
    server.publish(manifest())
    await install(force=True)
    assert not edit.exists() and list(edit.parent.parent.iterdir()) == [edit.parent]


async def test_a_folder_that_appears_during_the_download_is_kept(server, install, manifest, project):
    def appear(request):
        (project / ".claude/skills/demo").mkdir(parents=True)
        return manifest()

    server.on("/.well-known/agent-skills/files/skill", appear)
    with pytest.raises(AlreadyInstalled):
        await install()
    assert [path.name for path in (project / ".claude/skills").rglob("*")] == ["demo"]


async def test_a_failed_write_leaves_nothing(server, install, manifest, project):
    server.repository({"demo/SKILL.md": manifest(), "demo/" + "x" * 300: b""})
    with pytest.raises(SkillsError, match="Cannot change"):
        await install("acme/tools")
    assert list(project.iterdir()) == []


async def test_cancelling_leaves_nothing(server, install, project):
    server.on("/.well-known/agent-skills/files/skill", (429, {"Retry-After": 4}, b""))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(install)
        while len(server.requests) < 2:
            await anyio.sleep(0.01)
        tasks.cancel_scope.cancel()
    assert list(project.iterdir()) == [] and len(server.requests) == 2


async def test_a_linked_skills_folder_must_stay_in_the_project(install, project, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (project / ".claude").symlink_to(outside)
    with pytest.raises(InvalidOption, match="leaves the project"):
        await install()
    assert list(outside.iterdir()) == []
    (project / "shared").mkdir()
    (project / ".agents").symlink_to("shared")
    await install(agent="codex")
    assert (project / "shared/skills/demo/SKILL.md").exists()


async def test_other_peoples_skills_need_force_and_links_are_not_followed(install, project, tmp_path, manifest):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "SKILL.md").write_bytes(manifest("theirs"))
    (folder := project / ".claude/skills").mkdir(parents=True)
    for name in ("demo", "linked"):
        (folder / name).symlink_to(theirs)
    assert [(skill.name, skill.source) for skill in installed(cwd=project)] == [("demo", None), ("linked", None)]
    with pytest.raises(SkillsError, match="did not install"):
        remove("linked", agent="claude", cwd=project)
    remove("linked", agent="claude", cwd=project, force=True)
    await install(force=True)
    assert [path.name for path in folder.iterdir()] == ["demo"]
    assert (theirs / "SKILL.md").read_bytes() == manifest("theirs")


def test_a_record_of_version_1_is_read(project, manifest):
    (path := project / ".agents/skills/demo").mkdir(parents=True)
    (path / "SKILL.md").write_bytes(manifest())
    (path / ".hagicode-skill.json").write_text('{"version": 1, "source": "acme/tools", "digest": "git:ab"}')
    (skill,) = installed(cwd=project)
    assert (skill.source, skill.digest) == ("acme/tools", "git:ab") and {"codex", "pi"} <= set(skill.agents)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"skill": ".."}, "name"),
        ({"agent": "nobody"}, "codex"),
        ({"cwd": "absent"}, "absent"),
        ({"user": True}, "both"),
    ],
)
async def test_bad_arguments_touch_nothing(server, install, project, wrong, cause):
    with pytest.raises(InvalidOption, match=cause):
        await install(**wrong)
    with pytest.raises(InvalidOption, match=cause):
        remove(**{"skill": "demo", "agent": "claude", "cwd": project, "force": True, **wrong})
    assert server.requests == []
