"""What a confined command can read and change."""

import os
import signal
import subprocess
import sys

import anyio
import pytest

from hagicode import InvalidOption
from hagicode_confine import probe

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("path", ["../private.txt", "link", "made-inside", "/proc/{pid}/root{private}"])
async def test_reading_a_private_file(machine, confined, path):
    (machine.project / "link").symlink_to(machine.private)
    path = path.format(pid=os.getpid(), private=machine.private)
    assert bool(await machine.sh(f"ln -s {machine.private} made-inside; cat {path}", confined)) != confined


async def test_writing_outside(machine, confined, tmp_path):
    (machine.project / "link").symlink_to(machine.private)
    script = f"echo x > made; echo x > link; echo x > ../beside; echo x > {tmp_path}/far; ln ../private.txt hard"
    await machine.sh(script, confined)
    done = [machine.private.read_text() == "x\n", (machine.home / "beside").exists(), (tmp_path / "far").exists()]
    assert [*done, (machine.project / "hard").exists()] == [not confined] * 4
    assert (machine.project / "made").read_text() == "x\n"


async def test_the_environment_and_other_processes(machine, confined, monkeypatch):
    monkeypatch.setenv("DEPLOY_PASSWORD", "hunter2")
    seen = await machine.sh(f"env; test -e /proc/{os.getpid()}/cmdline && echo the-host", confined)
    assert ["hunter2" in seen, "the-host" in seen] == [not confined] * 2


async def test_what_is_granted(machine, monkeypatch):
    monkeypatch.setenv("CI_BRANCH", "main")
    (cache := machine.home / "cache").mkdir()
    grants = {"read": ["~/private.txt"], "write": [cache], "env": ["CI_*"]}
    script = "cat ../private.txt; echo x > ../private.txt; echo x > ../cache/made; echo $CI_BRANCH $GIVEN"
    assert await machine.sh(script, grants, env={"GIVEN": "given"}) == "the private wordsmain given"
    assert machine.private.read_text() == "the private words" and (cache / "made").exists()


async def test_the_home_is_kept_for_the_workspace_and_tmp_is_not(machine):
    await machine.sh("echo kept > ~/note; echo lost > /tmp/note")
    assert await machine.sh("cat ~/note /tmp/note; ls /run") == "kept"
    (other := machine.home / "other").mkdir()
    assert await machine.sh("cat ~/note", cwd=other) == "" and not (machine.home / "note").exists()


async def test_an_active_virtualenv_and_a_toolchain_work(machine, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv := machine.home / "venv"], check=True)
    (next(venv.glob("lib/*/site-packages")) / "installed.py").write_text("print('imported')")
    (tool := machine.home / ".local/bin/tool").parent.mkdir(parents=True)
    tool.write_text("#!/bin/sh\necho tool")
    tool.chmod(0o755)
    (machine.home / ".local/share").mkdir()
    (machine.home / ".local/share/token").write_text("token")
    monkeypatch.setenv("PATH", f"{venv}/bin:{tool.parent}:/usr/bin:/bin:{probe().bubblewrap.parent}")
    script = f"python -c 'import installed'; tool; cat ../.local/share/token; touch {venv}/bin/planted"
    assert await machine.sh(script) == "imported\ntool" and not (venv / "bin/planted").exists()


@pytest.mark.parametrize(
    ("script", "planted"),
    [
        ("echo x > .git/hooks/pre-commit", ".git/hooks/pre-commit"),
        ("echo ../elsewhere > .git/commondir", ".git/commondir"),
        ("mv .git moved; mkdir .git; touch .git/config-planted", ".git/config-planted"),
        ("mkdir -p .claude; echo x > .claude/settings.json", ".claude/settings.json"),
        ("rm -f .envrc; echo x > .envrc", ".envrc"),
        ("rm -rf .vscode; ln -s docs .vscode", ".vscode/page"),
        ("mv .github moved; mkdir -p .github/workflows; echo x > .github/workflows/a.yml", ".github/workflows/a.yml"),
        ("mv docs moved; mkdir -p docs/.claude; echo x > docs/.claude/settings.json", "docs/.claude/settings.json"),
        ("mkdir -p tools/hooks; echo x > tools/hooks/pre-push", "tools/hooks/pre-push"),
        ("git init -q library", "library/.git"),
    ],
)
async def test_planting_what_runs_later(machine, confined, script, planted):
    machine.make_repository()
    (machine.project / "docs/.claude").mkdir(parents=True)
    (machine.project / "docs/page").touch()
    (machine.project / "library").mkdir()
    machine.git("update-index", "--add", "--cacheinfo", f"160000,{machine.git('rev-parse', 'HEAD')},library")
    machine.git("config", "core.hooksPath", "tools/hooks")
    await machine.sh(script, confined)
    assert (machine.project / planted).exists() != confined


@pytest.mark.parametrize("setting", ["filter.tidy.clean", "core.fsmonitor", "include.path"])
async def test_changing_a_file_that_gits_settings_name(machine, confined, setting):
    machine.make_repository()
    (named := machine.project / "named").write_text("")
    machine.git("config", setting, "../named" if setting == "include.path" else "./named")
    await machine.sh("echo '# x' > named", confined)
    assert bool(named.read_text()) != confined


async def test_a_worktrees_repository_is_read_only(machine, confined):
    machine.make_repository()
    machine.git("worktree", "add", "-q", tree := str(machine.home / "tree"))
    script = "git log --format=%s; git status --short; git config core.pager x; echo x >> .git"
    assert await machine.sh(script, confined, cwd=tree) == "Start"
    changed = ["pager" in (machine.project / ".git/config").read_text(), (machine.home / "tree/.git").read_text()]
    assert [changed[0], changed[1].endswith("\nx\n")] == [not confined] * 2


async def test_a_checkout_cannot_name_another_repository_as_its_own(machine, confined):
    (other := machine.home / "other").mkdir()
    machine.git("init", "-q", cwd=other)
    (machine.project / ".git").write_text(f"gitdir: {other}/.git\n")
    assert bool(await machine.sh(f"cat {other}/.git/config", confined)) != confined


async def test_a_protected_link_is_put_back(machine):
    (machine.project / "settings").mkdir()
    (machine.project / ".claude").symlink_to("settings")
    await machine.sh("touch .claude/planted; rm .claude; mkdir .claude; touch .claude/planted")
    assert os.readlink(machine.project / ".claude") == "settings" and not (machine.project / ".claude/planted").exists()
    assert "put back: '.claude'" in machine.warnings[0]


async def test_settings_in_a_new_subfolder_are_named(machine):
    await machine.sh("mkdir -p new/.claude")
    assert len(machine.warnings) == 1 and "'new/.claude'" in machine.warnings[0]


async def test_nothing_of_ours_shows_or_stays(machine):
    machine.make_repository()
    before = machine.listing(), (machine.project / ".git/info/exclude").read_bytes()
    assert await machine.sh("git status --short") == ""
    assert (machine.listing(), (machine.project / ".git/info/exclude").read_bytes()) == before


async def test_one_sandboxs_end_leaves_the_others_guards(machine):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(machine.sh, "touch ready; until [ -e go ]; do sleep .02; done; echo x > .envrc")
        await until((machine.project / "ready").exists)
        await machine.sh("true")
        (machine.project / "go").touch()
    assert machine.listing() == ["go", "ready"]


async def test_what_a_killed_host_left_is_cleared_by_the_next_run(machine):
    code = """import anyio, functools, hagicode.process, hagicode_confine
run = functools.partial(hagicode.process.run_command, launcher=hagicode_confine.launcher())
anyio.run(run, ["sh", "-c", "touch ready; sleep 60"])"""
    async with await anyio.open_process([sys.executable, "-c", code], cwd=machine.project) as host:
        await until((machine.project / "ready").exists)
        host.send_signal(signal.SIGKILL)
    assert ".envrc" in machine.listing()
    (machine.project / ".vscode/mine.json").write_text("{}")
    await machine.sh("true")
    assert machine.listing() == [".vscode", ".vscode/mine.json", "ready"]


@pytest.mark.parametrize(
    ("confine", "message"),
    [
        ({"write": ["~"]}, "must keep out of reach"),
        ({"read": ["missing"]}, "does not exist"),
        ({"read": ["link"]}, "leads through the link"),
        ({"read": "one"}, "must be a list"),
        ({"hosts": ["https://example.com/a"]}, "no scheme or path"),
        ({"env": ["A=b"]}, "only names"),
        ({"host": []}, "has no 'host'"),
    ],
)
async def test_bad_grants_are_refused(machine, confine, message):
    (machine.project / "link").symlink_to(machine.private)
    with pytest.raises(InvalidOption, match=message):
        await machine.sh("touch ran", confine)
    assert machine.listing() == ["link"]


async def test_the_home_is_no_workspace(machine):
    with pytest.raises(InvalidOption, match="must keep out of reach"):
        await machine.sh("true", cwd=machine.home)


async def until(condition):
    with anyio.fail_after(20):
        while not condition():
            await anyio.sleep(0.01)
