"""`confine=` on a session."""

import contextlib
import json
import os
import subprocess
import sys
import time

import anyio
import psutil
import pytest

import hagicode
from hagicode import Notice, Unsupported

pytestmark = pytest.mark.anyio

READ = "cat ../private.txt"


async def test_a_providers_own_settings_are_guarded(machine, confined):
    script = "mkdir -p .shell-agent; touch .shell-agent/hooks"
    await hagicode.run("shell", script, **machine.options(confine=confined))
    assert (machine.project / ".shell-agent/hooks").exists() != confined


async def test_a_pool_never_lends_an_unconfined_process(machine):
    options = machine.options()
    async with hagicode.Pool() as pool:
        for confine in (False, True, {"read": [machine.private]}, True):
            async with pool.session("shell", key="chat", **options | {"confine": confine}) as session:
                assert ("private words" in (await session.run(READ)).text) == (confine is not True)


async def test_a_running_server_cannot_be_confined(machine):
    with pytest.raises(Unsupported, match="running server"):
        await hagicode.run("shell", READ, **machine.options(model="attached"))


async def test_a_refused_host_is_a_notice(machine):
    script = f"{sys.executable} -c \"import urllib.request as it; it.urlopen('https://site.test')\""
    async with hagicode.open_session("shell", **machine.options()) as session, session.stream(script) as turn:
        notices = [event.message async for event in turn if isinstance(event, Notice)]
    assert len(notices) == 1 and "add 'site.test' to `hosts`" in notices[0]


async def test_it_gets_only_its_own_login(machine, monkeypatch):
    monkeypatch.setenv("SHELL_AGENT_KEY", "own-variable")
    monkeypatch.setenv("OTHER_KEY", "other-variable")
    (folder := machine.home / ".shell-agent").mkdir()
    (folder / "login.json").write_text('"own-file"')
    (folder / "history").write_text("other-file")
    text = (await hagicode.run("shell", "echo $SHELL_AGENT_KEY $OTHER_KEY; cat ~/.*/*", **machine.options())).text
    assert text.split() == ["own-variable", '"own-file"']


@pytest.mark.parametrize(
    ("written", "is_taken"),
    [({"token": "new"}, True), ({"token": "new", "helper": "./run-me"}, False), ({"token": "$(run-me)"}, False)],
)
async def test_only_a_renewed_token_comes_back(machine, written, is_taken):
    (login := machine.home / ".shell-agent/login.json").parent.mkdir()
    login.write_text('{"token": "old"}')
    await hagicode.run("shell", f"echo '{json.dumps(written)}' > ~/.shell-agent/login.json", **machine.options())
    assert json.loads(login.read_text()) == (written if is_taken else {"token": "old"})


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_stopping_ends_everything_inside(machine):
    def sleepers():
        for process in psutil.Process().children(True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.name() == "sleep":
                    yield process

    script = "trap '' TERM; setsid sleep 61.5 & touch ready; sleep 61.5"
    async with hagicode.open_session("shell", **machine.options()) as session, session.stream(script):
        with anyio.fail_after(20):
            while len(inside := list(sleepers())) < 2 or "ready" not in machine.listing():
                await anyio.sleep(0.02)
        stopped = time.monotonic()
    assert time.monotonic() - stopped < 15 and not any(process.is_running() for process in inside)
    assert machine.listing() == ["ready"]


@pytest.mark.parametrize(
    ("complaint", "remedy"),
    [
        (None, "apt install bubblewrap"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "bwrap-userns-restrict"),
        ("No permissions to create new namespace", "seccomp=unconfined"),
        ("Can't mount proc on /newroot/proc: Operation not permitted", "systempaths=unconfined"),
        ("Unknown option --disable-userns", "0.8 or later"),
    ],
)
def test_where_it_cannot_confine_nothing_runs(machine, complaint, remedy):
    (programs := machine.home / "programs").mkdir()
    if complaint:
        (programs / "bwrap").write_text(f'#!/bin/sh\necho "bwrap: {complaint}" >&2; exit 1')
        (programs / "bwrap").chmod(0o755)
    code = f"""import pathlib, runpy, hagicode
agent = runpy.run_path({os.path.join(os.path.dirname(__file__), "shell_agent.py")!r})["ShellAgent"]()
hagicode.sync.run("shell", "echo > ran", confine=True, plugins=[agent])"""
    env = {"PATH": str(programs), "HOME": str(machine.home)}
    done = subprocess.run([sys.executable, "-c", code], cwd=machine.project, env=env, capture_output=True, check=False)
    assert "Unsupported" in (last := done.stderr.decode().splitlines()[-1]) and remedy in last
    assert machine.listing() == []


async def test_a_checkouts_own_bwrap_is_never_run(machine, monkeypatch):
    (planted := machine.project / "bin/bwrap").parent.mkdir()
    planted.write_text(f"#!/bin/sh\ntouch {machine.home}/ran")
    planted.chmod(0o755)
    monkeypatch.setenv("PATH", f"{planted.parent}:{os.environ['PATH']}")
    assert await machine.sh(READ) == "" and not (machine.home / "ran").exists()


@pytest.mark.parametrize("has_the_folder", [True, False])
async def test_a_cli_finds_the_file_that_it_could_not_create(machine, has_the_folder):
    machine.make_repository()
    if has_the_folder:
        (machine.project / ".shell-agent").mkdir()
    before = machine.listing()
    script = "test -f .shell-agent/.gitignore && echo found; touch .shell-agent/more; git status --short"
    assert (await hagicode.run("shell", script, **machine.options())).text == "found\n"
    assert machine.listing() == before
