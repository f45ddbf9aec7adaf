import os
import subprocess
import sys
from pathlib import Path

import pytest

from hagicode_skills import Bundle, HttpClient, InvalidSkill, SkillFile, open_client

MIRROR = """
import contextlib

from hagicode.plugin import hookimpl
from hagicode_skills import Bundle, SkillFile


class Mirror:
    async def download(self, source, skill):
        text = f"---\\nname: {skill}\\ndescription: From the mirror, for {source}.\\n---\\n"
        return Bundle(files=[SkillFile("SKILL.md", text.encode())])


@hookimpl
def open_skills_client():
    return contextlib.nullcontext(Mirror())
"""


def distribution(site, name, code):
    """Lays a distribution out as an installer would."""
    (info := site / f"{name}-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[hagicode.skills]\n{name} = {name}\n")
    (site / f"{name}.py").write_text(code)


def test_another_distribution_replaces_the_client(server, project, tmp_path):
    distribution(tmp_path / "site", "mirror", MIRROR)
    command = [Path(sys.executable).with_name("hagicode"), "skills", "install", "vault:team", "--skill=demo"]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([*command, "--agent=claude"], cwd=project, env=environment, check=True)
    assert "From the mirror, for vault:team" in (project / ".claude/skills/demo/SKILL.md").read_text()
    assert server.requests == []


@pytest.mark.anyio
async def test_broken_plugins_are_named_and_break_nothing_else(tmp_path, monkeypatch, caplog):
    distribution(tmp_path / "site", "skills_crash", "raise RuntimeError('oops')")
    distribution(tmp_path / "site", "skills_typo", MIRROR.replace("open_skills_client", "open_skill_client"))
    monkeypatch.syspath_prepend(tmp_path / "site")
    async with open_client() as client:
        assert type(client) is HttpClient
    assert ["skills_typo" in caplog.messages[0], "skills_crash" in caplog.messages[1]] == [True, True]


@pytest.mark.anyio
async def test_the_installer_checks_what_any_client_gives(install, manifest, project):
    class Careless(HttpClient):
        async def download(self, source, skill):
            return Bundle(files=[SkillFile("SKILL.md", manifest()), SkillFile("../../x", b"")])

    async with Careless() as client:
        with pytest.raises(InvalidSkill, match="leaves its folder"):
            await install(client=client)
    assert list(project.iterdir()) == []
