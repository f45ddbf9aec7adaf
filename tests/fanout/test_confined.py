"""With `confine`, the setup and the check run in a sandbox, like the agent."""

import subprocess
import sys

import pytest

from hagicode_confine import Confinement, probe
from hagicode_fanout import Limits, fan_out

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(bool(probe().problem), reason=str(probe().problem))]


@pytest.mark.parametrize("flags", [["--confine"], []], ids=["confined", "unconfined"])
def test_no_step_leaves_the_worktree(repo, command, tmp_path, scratch, flags):
    (outside := tmp_path / "outside").mkdir()
    prompt = f"write('work.txt'); os.system('touch {outside}/agent')"
    setup, check = f"touch {outside}/setup; touch set-up.log", f"touch {outside}/check; cat set-up.log work.txt"
    words = ["-a", "scribe", "-C", repo.path, "--setup", setup, "--check", check, "--json", *flags]
    (report,) = command.run("fanout", prompt, *words).reports
    assert report["check_passed"] and repo.git("diff", "--name-only", "main", report["branch"]) == "work.txt"
    assert sorted(path.name for path in outside.iterdir()) == ([] if flags else ["agent", "check", "setup"])
    assert list(scratch.iterdir()) == []


def test_a_grant_reaches_every_step(repo, command, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    words = ["-a", "scribe", "-C", repo.path, "--setup", f"touch {outside}/setup", "--check", f"touch {outside}/check"]
    grant = ["--confine", "-o", f'confine={{"write": ["{outside}"]}}']
    command.run("fanout", f"write('work.txt'); os.system('touch {outside}/agent {tmp_path}/no')", *words, *grant)
    assert sorted(path.name for path in outside.iterdir()) == ["agent", "check", "setup"]
    assert not (tmp_path / "no").exists()


@pytest.mark.parametrize("confine", [True, False], ids=["confined", "unconfined"])
async def test_a_python_that_the_setup_made_is_not_run_outside(repo, tmp_path, confine):
    python = f"printf '#!/bin/sh\\ntouch {tmp_path}/ran; exit 1' > .venv/bin/python; chmod +x .venv/bin/python"
    setup = f"mkdir -p .venv/bin; touch .venv/pyvenv.cfg; {python}"
    await fan_out("say(1)", ["scribe"], cwd=repo.path, setup=setup, check="echo python -I", confine=confine)
    assert (tmp_path / "ran").exists() != confine


async def test_a_link_that_the_setup_made_is_not_written_through(repo, tmp_path):
    (private := tmp_path / "private").write_text("mine")
    setup = f"mkdir env; touch env/pyvenv.cfg; ln -s {private} env/.gitignore"
    (report,) = await fan_out("say(1)", ["scribe"], cwd=repo.path, setup=setup, confine=True)
    assert (report.status, private.read_text()) == ("completed", "mine")


async def test_the_check_judges_the_worktrees_code_from_a_subfolder(repo, tmp_path, monkeypatch):
    (repo.path / "src/library.py").write_text("ANSWER = 1")
    repo.git("add", ".")
    repo.git("commit", "-qm", "Add a library")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv := tmp_path / "venv"], check=True)
    (next(venv.glob("lib/*/site-packages")) / "editable.pth").write_text(str(repo.path / "src"))
    check = "cat ../.gitignore && python -Pc 'import library; assert library.ANSWER == 2'"
    options = {"cwd": repo.path / "src", "env": {"PATH": f"{venv}/bin:/usr/bin:/bin"}, "confine": True}
    (report,) = await fan_out("write('library.py', 'ANSWER = 2')", ["scribe"], check=check, **options)
    assert report.check_passed, report


def test_a_sandbox_cannot_be_taken_back():
    granted = Limits(confine={"hosts": ["example.com"]})
    assert Limits(confine=False).within(Limits(confine=True)).confine == Confinement()
    assert Limits(confine=True).within(granted) == granted.within(Limits(confine=True)) == granted
