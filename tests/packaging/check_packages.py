"""Run by `nox -s build`, on what it left in dist/."""

import email
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DIST = ROOT / "dist"
FOLDERS = {"core": "hagicode-core"} | {path.name: f"plugins/{path.name}" for path in (ROOT / "plugins").iterdir()}
CHOSEN = ("core", "console", "testing", "claude-code")
A_TURN = """
import sys, hagicode
from hagicode_testing import Replay
with Replay(sys.argv[1]) as replay:
    print(hagicode.sync.run("claude", "Greet me, please.", plugins=[replay]).text)
"""


def built(name, suffix):
    (path,) = DIST.glob(f"hagicode_{name.replace('-', '_')}-*{suffix}")
    return path


def run(*command, **how):
    environment = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")}
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8", env=environment, **how).stdout


@pytest.mark.parametrize("name", FOLDERS)
def test_each_package_is_whole(name):
    source = ROOT / FOLDERS[name] / "src"
    wanted = {path.relative_to(source).as_posix() for path in source.rglob("*.*") if "__pycache__" not in path.parts}
    with zipfile.ZipFile(built(name, ".whl")) as wheel, tarfile.open(built(name, ".tar.gz")) as archive:
        assert wanted <= set(wheel.namelist()) and any(path.endswith("/py.typed") for path in wanted)
        assert wanted <= {path.partition("/src/")[2] for path in archive.getnames()}
        about = email.message_from_bytes(wheel.read(next(n for n in wheel.namelist() if n.endswith("/METADATA"))))
    assert all(about[field] for field in ("Summary", "Requires-Python", "Keywords", "Author", "Classifier"))
    assert about.get_payload().strip()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that what is not yet committed is checked too."""
    folder = tmp_path_factory.mktemp("repository")
    for part in ("hagicode-core", "plugins"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Snapshot"]):
        run(*git, *command, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheels", "git"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_four_packages_install_alone_and_run_a_turn(installer, source, repository, tmp_path):
    if source == "wheels":
        packages = [built(name, ".whl") for name in CHOSEN]
    else:
        packages = [
            f"hagicode-{name} @ git+file://localhost{repository}#subdirectory={FOLDERS[name]}" for name in CHOSEN
        ]
    python = tmp_path / "venv/bin/python"
    if installer == "pip":
        run(sys.executable, "-m", "venv", tmp_path / "venv")
        run(python, "-m", "pip", "install", "--quiet", *packages, cwd=tmp_path)
    else:
        run("uv", "venv", "--quiet", "--python", sys.executable, tmp_path / "venv", cwd=tmp_path)
        run("uv", "pip", "install", "--quiet", "--python", python, *packages, cwd=tmp_path)

    transcript = shutil.copy(ROOT / "tests/claude-code/transcripts/text.jsonl", tmp_path)
    assert run(python, "-c", A_TURN, transcript, cwd=tmp_path).startswith("One two two")
    assert "claude-code" in run(python.with_name("hagicode"), "providers", "--json", cwd=tmp_path)
    listed = json.loads(run("uv", "pip", "list", "--quiet", "--format=json", "--python", python, cwd=tmp_path))
    names = {package["name"].lower().replace("_", "-") for package in listed}
    assert {name for name in names if name.startswith("hagicode")} == {f"hagicode-{name}" for name in CHOSEN}
    assert not names & {"httpx", "mcp", "pydantic", "pyyaml", "pyte", "temporalio", "openai-codex-cli-bin", "pytest"}


def test_one_command_installs_everything(repository, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_TOOL_DIR", str(tmp_path / "tools"))
    monkeypatch.setenv("UV_TOOL_BIN_DIR", str(tmp_path / "bin"))
    url = f"git+file://localhost{repository}"
    run("uv", "tool", "install", "--quiet", url, cwd=tmp_path)
    for command in ([tmp_path / "bin/hagicode"], ["uvx", "--quiet", "--isolated", "--from", url, "hagicode"]):
        listed = run(*command, "--help", cwd=tmp_path)
        assert all(f"  {name} " in listed for name in ("run", "fanout", "skills", "watch")) and "Broken" not in listed
    origins = list(tmp_path.glob("tools/hagicode/lib/*/site-packages/hagicode_*.dist-info/direct_url.json"))
    assert len(origins) == len(FOLDERS) and all(str(repository) in path.read_text() for path in origins)
