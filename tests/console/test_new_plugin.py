import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import hagicode_console

KINDS = pytest.mark.parametrize(("kind", "flags"), [("lines", []), ("acp", ["--acp"])], ids=["lines", "acp"])


def run_tests(folder, *args):
    done = subprocess.run([sys.executable, "-m", "pytest", "-qrs", *args], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr
    assert "scenario is new" not in done.stdout, done.stdout


@KINDS
def test_its_tests_pass_at_once(cli, kind, flags):
    assert cli("new-plugin", "Hagicode-My_Agent", *flags).exit_code == 0
    project = tomllib.loads(Path("hagicode-my-agent/pyproject.toml").read_text())
    assert project["project"]["entry-points"]["hagicode.providers"] == {"my-agent": "hagicode_my_agent._plugin"}
    assert set(project["project"]["dependencies"]) <= set(project["tool"]["uv"]["sources"])
    run_tests("hagicode-my-agent", "-k", "not trio")


@pytest.mark.real
@KINDS
def test_the_example_agent_conforms(generate, request, kind, flags):
    """With --record, this renews the recordings in the template."""
    folder = generate("pluginname", *flags)
    shutil.rmtree(folder / "tests/transcripts", ignore_errors=True)
    run_tests(folder, "--real", "--record")
    if request.config.getoption("--record"):
        kept = Path(hagicode_console.__file__).with_name("templates") / kind / "tests/transcripts"
        shutil.rmtree(kept, ignore_errors=True)
        shutil.copytree(folder / "tests/transcripts", kept)


@pytest.mark.parametrize("name", ["../up", "9lives", "a b", "é", "", "x" * 41, "puppet", "core", "taken"])
def test_bad_names_write_nothing(cli, name):
    os.mkdir("hagicode-taken")
    assert cli("new-plugin", name).exit_code == 2
    assert [str(path) for path in Path().rglob("*")] == ["hagicode-taken"]
