import asyncio
import itertools
import os
import select
import sys
import time
from pathlib import Path
from unittest import mock

import anyio
import pytest

import hagicode
from hagicode.process import Containment, find_executable, read_version, resolve_environment, run_command

pytestmark = pytest.mark.anyio


def program(path, text="#!/bin/sh\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


async def test_a_command_gives_status_code_and_output():
    result = await run_command(["sh", "-c", 'cat; echo "$A $0" >&2; exit 3', "$(id)"], input="你好", env={"A": "a"})
    assert (result.status, result.exit_code, result.stdout, result.stderr) == ("failed", 3, "你好", "a $(id)\n")
    assert (await run_command(["cat"], input=b"x" * 1_000_000)).stdout == "x" * 1_000_000
    assert (await run_command(["true"], input=b"x" * 1_000_000)).status == "completed"


async def test_output_streams_while_the_command_runs():
    seen = []

    async def on_output(name, text):
        seen.append((name, text))
        Path("go").touch()

    script = r"printf '\344'; sleep 0.05; printf '\275\240'; until [ -e go ]; do sleep 0.01; done; echo done >&2"
    result = await run_command(["sh", "-c", script], on_output=on_output, capture=False, timeout=20)
    assert (seen, result.stdout) == ([("stdout", "你"), ("stderr", "done\n")], "")


@pytest.mark.parametrize("how", ["timeout", "cancel", "exit", "callback"])
async def test_what_a_command_started_ends_with_it(how, noted):
    def on_output(name, text):
        noted.wait("child")
        if how == "cancel":
            scope.cancel()
        if how == "callback":
            raise KeyError("mine")

    script = f"setsid sleep 60 & echo $! > child; echo so far; {'' if how == 'exit' else 'sleep 60'}"
    with anyio.CancelScope() as scope:
        try:
            result = await run_command(["sh", "-c", script], timeout=1 if how == "timeout" else 30, on_output=on_output)
            assert (result.status, result.stdout) == ({"timeout": "timed_out", "exit": "completed"}[how], "so far\n")
        except KeyError:
            assert how == "callback"
    assert Path("child").exists() and not noted.alive()


RESTLESS = {
    "exec": "env " * 50 + "sleep 10",
    "fork": "sh -c 'hop() { if [ $1 = 0 ]; then exec sleep 10; else hop $(($1 - 1)) & fi; }; hop 20'",
}


async def kill_after_its_exit(argv):
    """As when a CLI crashes or its host dies."""
    containment = Containment()
    async with await anyio.open_process(argv, env=os.environ | containment.env, start_new_session=True) as process:
        containment.adopt(process.pid)
        await process.wait()
        containment.kill()


async def kill_across_a_pause(argv):
    """The whole machine stands still for a second, just after the search has begun."""
    kill, clock, jumps = Containment.kill, time.monotonic, itertools.chain([0], itertools.repeat(1))

    def paused(containment):
        with mock.patch("time.monotonic", lambda: clock() + next(jumps)):
            kill(containment)

    with mock.patch.object(Containment, "kill", paused):
        await kill_after_its_exit(argv)


@pytest.mark.parametrize("run", [run_command, kill_after_its_exit, kill_across_a_pause])
@pytest.mark.parametrize("habit", RESTLESS)
async def test_a_daemon_that_is_still_starting_ends_too(habit, run):
    """Each process of the daemon holds the FIFO open, so its end of file shows that none is left."""
    os.mkfifo("held")
    with open(os.open("held", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as held:
        for _ in range(20):
            await run(["sh", "-c", f"exec >held 2>&1; setsid {RESTLESS[habit]} &"])
            assert select.select([held], [], [], 3)[0] and held.read() == b""


async def test_ending_waits_for_what_was_killed_before(noted):
    containment = Containment()
    slow_to_die = "import time; memory = b'x' * 100_000_000; print(flush=True); time.sleep(60)"
    async with await anyio.open_process([sys.executable, "-c", slow_to_die], start_new_session=True) as process:
        containment.adopt(process.pid)
        Path("child").write_text(str(process.pid))
        noted.wait("child")
        await process.stdout.receive()
        containment.kill()
        await containment.end()
        assert not noted.alive()


async def test_a_missing_program_and_a_command_string_are_errors():
    with pytest.raises(hagicode.ExecutableNotFound, match="no-such-program"):
        await run_command(["no-such-program"])
    with pytest.raises(hagicode.InvalidOption, match="as a list"):
        await run_command("echo hi")


async def test_a_version_is_read_only_from_a_command_that_succeeds():
    assert await read_version(["echo", "tool v0.2.1-rc.2 (build 7)"]) == "0.2.1-rc.2"
    assert await read_version(["sh", "-c", "echo needs node 22.1; exit 1"]) is None


@pytest.mark.parametrize(
    "folder", [".local/bin", ".bun/bin", ".my-cli/bin", ".nvm/versions/node/v22.1.0/bin", ".local/share/hagicode/bin"]
)
def test_the_usual_folders_are_searched_after_path(tmp_path, folder):
    usual = program(tmp_path / folder / "my-cli")
    program(tmp_path / ".nvm/versions/node/v9.0.0/bin/my-cli")
    env = {"HOME": str(tmp_path), "PATH": str(tmp_path / "first")}
    assert find_executable("missing", "my-cli", env=env) == usual
    assert program(tmp_path / "first/my-cli") == find_executable("my-cli", env=env)


def test_the_current_folder_and_files_that_cannot_run_are_passed_over(tmp_path):
    program(tmp_path / "my-cli")
    program(tmp_path / "folder/my-cli").chmod(0o644)
    assert find_executable("my-cli", env={"HOME": "/none", "PATH": f".::{tmp_path}/folder"}) is None
    assert find_executable("./my-cli") == tmp_path / "my-cli"


async def test_a_cli_found_off_path_finds_the_runtime_beside_it(tmp_path):
    (tmp_path / ".bun/bin").mkdir(parents=True)
    program(tmp_path / ".bun/bin/my-runtime", f'#!/bin/sh\nshift; exec "{sys.executable}" "$@"\n')
    program(tmp_path / ".bun/bin/my-cli", "#!/usr/bin/env my-runtime\n")
    result = await hagicode.run("stand-in", "say('found')", executable="my-cli", env={"HOME": str(tmp_path)})
    assert result.text == "found"


# The branches for other systems run here too, with only the system's name replaced.


async def test_a_windows_shim_is_found_and_bypassed(tmp_path, monkeypatch):
    monkeypatch.setattr("hagicode._process.discovery._is_windows", lambda: True)
    program(tmp_path / "npm/tool")
    shim = program(tmp_path / "npm/tool.cmd", '@ECHO off\r\n"%_prog%"  "%dp0%\\node_modules\\tool\\cli.js" %*\r\n')
    program(tmp_path / "npm/node.exe", '#!/bin/sh\nprintf "%s\\n" "$@"\n')
    env = {"APPDATA": str(tmp_path), "PATH": ""}
    assert find_executable("tool", env=env) == shim
    result = await run_command(["tool", "a & b"], env=env)
    assert result.stdout.splitlines() == [str(tmp_path / "npm/node_modules/tool/cli.js"), "a & b"]

    program(tmp_path / "npm/other.bat", "@other %*")
    with pytest.raises(hagicode.InvalidOption, match="batch file"):
        await run_command(["other", "a & b"], env=env)


def test_a_macos_program_outside_a_terminal_gets_the_login_shells_environment(tmp_path, monkeypatch):
    monkeypatch.setattr("hagicode._process.environment._is_macos", lambda: True)
    cli = program(tmp_path / "brew/my-cli")
    profile = f"echo Welcome; export PATH={cli.parent}:$PATH FROM_PROFILE='a\nb' OWN=profile"
    monkeypatch.setenv("SHELL", str(program(tmp_path / "shell", f'#!/bin/sh\n{profile}\nexec sh -c "$2"\n')))
    monkeypatch.setenv("OWN", "host")
    monkeypatch.setenv("TERM", "xterm")
    assert find_executable("my-cli") is None
    monkeypatch.delenv("TERM")
    env = resolve_environment()
    assert (find_executable("my-cli"), env["FROM_PROFILE"], env["OWN"]) == (cli, "a\nb", "host")
    assert env["PATH"].endswith(os.environ["PATH"].split(":")[-1])


def test_an_event_loop_that_cannot_start_processes_is_named_as_the_cause():
    class SelectorLoopOfWindows(asyncio.SelectorEventLoop):
        _make_subprocess_transport = asyncio.BaseEventLoop._make_subprocess_transport

    with (
        asyncio.Runner(loop_factory=SelectorLoopOfWindows) as runner,
        pytest.raises(hagicode.Unsupported, match="proactor"),
    ):
        runner.run(hagicode.run("stand-in", "pass"))


async def test_a_relative_program_is_found_in_the_commands_own_folder(tmp_path):
    program(tmp_path / "check", "#!/bin/sh\necho host")
    program(tmp_path / "repo/check", "#!/bin/sh\necho repo")
    assert (await run_command(["./check"], cwd="repo")).stdout == "repo\n"


@pytest.mark.anyio
async def test_a_deleted_current_folder_is_named_and_absolute_paths_still_work(tmp_path, monkeypatch):
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    for options in ({}, {"cwd": "below"}, {"cwd": tmp_path, "ownership_file": "owned.json"}):
        with pytest.raises(hagicode.InvalidOption, match="current folder has been deleted"):
            await hagicode.run("stand-in", "pass", **options)
    with pytest.raises(hagicode.InvalidOption, match="current folder has been deleted"):
        hagicode.process.reap_orphans("owned.json")
    program(tmp_path / "tool", "#!/bin/sh\n")
    with pytest.raises(hagicode.InvalidOption, match="current folder has been deleted"):
        await hagicode.process.run_command(["../tool"])
    assert (await hagicode.run("stand-in", "say('x')", cwd=tmp_path)).text == "x"
