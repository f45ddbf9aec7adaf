import os

import pytest
import yaml

from hagicode_skills import InvalidSkill, NotFound, install

pytestmark = pytest.mark.anyio


@pytest.fixture
def shelf(tmp_path, manifest, monkeypatch):
    skill = tmp_path / "my shelf/skills/demo"
    (skill / "scripts/__pycache__").mkdir(parents=True)
    (skill / "scripts/__pycache__/run.pyc").touch()
    (skill / "scripts/run.sh").touch(0o755)
    (skill / ".git").write_text("gitdir: elsewhere")
    (skill / "SKILL.md").write_bytes(manifest())
    monkeypatch.chdir(tmp_path)
    return tmp_path / "my shelf"


@pytest.mark.parametrize("source", ["./my shelf", "my shelf", "./my shelf/skills/demo/", "~/my shelf", "."])
async def test_a_folder_is_a_source(shelf, project, source, monkeypatch):
    monkeypatch.setenv("HOME", str(shelf.parent))
    skill = await install(source, "demo", agent="claude", cwd=project)
    files = {path.relative_to(skill.path).as_posix() for path in skill.path.rglob("*") if path.is_file()}
    assert files == {"SKILL.md", "scripts/run.sh", ".hagicode-skill.json"}
    assert os.access(skill.path / "scripts/run.sh", os.X_OK)
    assert os.path.isabs(skill.source) and skill.digest is None


async def test_a_folder_gets_the_checks_of_a_download(shelf, project, tmp_path):
    with pytest.raises(NotFound, match="It has: demo"):
        await install(shelf, "other", agent="claude", cwd=project)
    with pytest.raises(NotFound, match="no folder"):
        await install("./absent", "demo", agent="claude", cwd=project)
    (tmp_path / "private").write_text("secret")
    (shelf / "skills/demo/notes").symlink_to(tmp_path / "private")
    with pytest.raises(InvalidSkill, match="'notes' is a link"):
        await install(shelf, "demo", agent="claude", cwd=project)
    assert list(project.iterdir()) == []


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Use when: the user has a PDF", "Use when: the user has a PDF"),
        ('Reads "PDF" files.\n  Use when: asked', 'Reads "PDF" files. Use when: asked'),
        ("`pdf` tools\nargument-hint: [file] [page]", "`pdf` tools"),
    ],
)
async def test_a_description_that_yaml_refuses_is_text(shelf, project, written, meant, newline):
    content = f"---\nname: demo\ndescription: {written}\nuser-invocable: false\n---\nSteps: one: two\n"
    (shelf / "skills/demo/SKILL.md").write_text(content, newline=newline)
    skill = await install(shelf, "demo", agent="claude", cwd=project)
    assert skill.description == meant
    _, front_matter, body = (skill.path / "SKILL.md").read_bytes().decode().split("---")
    assert {"description": meant, "user-invocable": False}.items() <= yaml.safe_load(front_matter).items()
    assert body == f"{newline}Steps: one: two{newline}"
