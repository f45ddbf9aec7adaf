"""Kills, other runs, a full disk and lost streams damage no work, and leave nothing over."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import anyio
import pytest

from hagicode_fanout import Task, fan_out, run_batch

pytestmark = pytest.mark.anyio


def leftovers(repo, scratch):
    in_git = ("worktrees/*", "hagicode/worktrees/*", "refs/**/*.lock", "*.lock")
    return [*scratch.glob("hagicode-*"), *(path for pattern in in_git for path in (repo.path / ".git").glob(pattern))]


def tips(repo):
    lines = repo.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads").splitlines()
    return dict(map(str.split, lines))


async def test_after_a_kill_at_any_step_the_next_run_keeps_the_work_and_leaves_nothing(
    repo, scratch, tmp_path, monkeypatch
):
    monkeypatch.setenv("WORKED", str(worked := tmp_path / "worked"))
    (repo.path / "unsaved thought").touch()
    before, steps = repo.state(), []
    argv = [sys.executable, Path(__file__).with_name("stand_in") / "killed_run.py"]
    with subprocess.Popen(argv, cwd=repo.path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as runs:
        for number in itertools.count():
            print(number, file=runs.stdin, flush=True)
            steps.append(step := runs.stdout.readline().strip())
            assert step
            at_the_kill = tips(repo)
            await run_batch([], cwd=repo.path)
            with anyio.move_on_after(10):  # The guardian removes a session's folder in its own time.
                while list(scratch.glob("hagicode-????????")):
                    await anyio.sleep(0.02)

            assert at_the_kill.items() <= (now := tips(repo)).items(), step
            assert now.keys() - {"main"} == ({"hagicode/night/a"} if worked.exists() else set()), step
            assert (repo.state(), leftovers(repo, scratch)) == (before, []), step
            if worked.exists():
                assert repo.git("diff", "--name-status", "main", "hagicode/night/a") == "A\twork", step
                repo.git("branch", "-qD", "hagicode/night/a")
                worked.unlink()
            shutil.rmtree(repo.path / ".git/hagicode", ignore_errors=True)
            if step == "end":
                break
    assert all(word in " ".join(steps) for word in ("'worktree'", "update-ref", "touch litter", "code.txt"))


async def test_a_temporary_folder_in_the_repository_is_not_used(repo, monkeypatch):
    (inside := repo.path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(inside))
    (repo.path / "unsaved thought").touch()
    before = repo.state()
    code = "os.remove('.git'); write('a'); os.system('git add -A :/'); say(os.getcwd())"
    [report] = await fan_out(code, ["scribe"], cwd=repo.path, check="git add -A :/")
    assert not Path(report.text).is_relative_to(repo.path) and not Path(report.text).parent.exists()
    assert (repo.state(), report.check_passed, report.changes.files) == (before, False, 1)


@pytest.mark.parametrize("was_finished", [True, False])
async def test_a_worktree_that_the_release_left_in_the_repository_without_its_dot_git(repo, was_finished):
    folder = repo.path / "tmp/hagicode-fanout-abc/my repo"
    repo.git("worktree", "add", "-qb", "hagicode/old/a", folder)
    Path(f"{folder}.lock").touch()
    (folder / ".git").unlink()
    (folder / "src/code.txt").unlink() if was_finished else (folder / "half").touch()
    (repo.path / "unsaved thought").touch()
    index, old = (repo.path / ".git/index").read_bytes(), tips(repo)
    await run_batch([], cwd=repo.path)
    assert (repo.path / ".git/index").read_bytes() == index and old.items() <= tips(repo).items()
    assert leftovers(repo, repo.path / "tmp") == []
    rescued = [repo.git("diff", "--name-only", "main", branch) for branch in tips(repo).keys() - old.keys()]
    assert rescued == ([] if was_finished else ["half"])


def test_two_runs_never_change_gits_list_of_worktrees_at_once(command, repo, scratch, tmp_path, monkeypatch):
    """This git fails when it meets another `worktree` command, as the real one does only now and then."""
    busy, real = tmp_path / "busy", shutil.which("git")
    (git := tmp_path / "bin/git").parent.mkdir()
    git.write_text(
        f'#!/bin/sh\ncase "$*" in *" worktree "*) mkdir {busy} || exit 1; sleep 0.2; rmdir {busy};; esac\n'
        f'exec {real} "$@"'
    )
    git.chmod(0o755)
    monkeypatch.setenv("PATH", f"{git.parent}{os.pathsep}{os.environ['PATH']}")
    arguments = ["fanout", "write('a')", *["-a", "scribe"] * 5, "-C", repo.path, "--json", "--name"]
    runs = [command.start(*arguments, name) for name in ("same!", "same?")]  # Their branches get the same names.
    reports = [report for run in runs for report in command.finish(run).reports]
    assert [report["error"] for report in reports] == [None] * 10
    assert len(repo.branches) == 10 and leftovers(repo, scratch) == []


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("stream", "flags", "status"),
    [("stdout", [], 1), ("stdout", ["--json"], 1), ("pipe", [], 141), ("pipe", ["--json"], 141), ("stderr", [], 0)],
)
def test_a_lost_stream_gives_the_right_status_and_keeps_the_work(command, repo, scratch, stream, flags, status):
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as closed:
        how = {"stdout": closed} if stream == "pipe" else {stream: full}
        process = command.start("fanout", "write('a')", "-a", "scribe", "-C", repo.path, *flags, **how)
    said = process.communicate()[1] or ""
    assert process.returncode == status and "Traceback" not in said and "Exception" not in said
    assert ("No space left" in said) == (status == 1)
    assert len(repo.branches) == 1 and leftovers(repo, scratch) == []


@pytest.mark.parametrize("room", [0, 20_000])
def test_a_disk_without_room_is_a_plain_failure(command, repo, scratch, room):
    """With 20 kB for a file, all fits but the stored report."""

    def limit():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    arguments = ["fanout", "write('a'); say('x' * 30_000)", "-a", "scribe", "-C", repo.path, "--name", "n"]
    done = command.finish(command.start(*arguments, preexec_fn=limit))
    assert done.returncode == 1 and "The progress cannot be stored" in done.stdout + done.stderr
    assert ("merge hagicode/n/scribe" in done.stdout) == bool(room) and leftovers(repo, scratch) == []


async def test_a_kill_during_the_check_costs_no_second_turn(command, repo, scratch, tmp_path):
    check = f"touch litter; test -e {tmp_path}/again || {{ touch {tmp_path}/again; kill -9 $PPID; }}"
    code = f"write('a'); open({str(tmp_path / 'turns')!r}, 'a').write('x')"
    (tmp_path / "night.jsonl").write_text(json.dumps({"id": "a", "agent": "scribe", "prompt": code, "check": check}))
    assert command.run("fanout", "--tasks", "night.jsonl", "-C", repo.path).returncode == -9
    [report] = await run_batch([Task("scribe", code, id="a", check=check)], cwd=repo.path, name="night")
    assert (report.check_passed, report.changes.files, (tmp_path / "turns").read_text()) == (True, 1, "x")
    assert repo.branches == [report.branch] and leftovers(repo, scratch) == []
