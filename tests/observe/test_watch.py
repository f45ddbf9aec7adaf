"""`hagicode watch` and `top`. A supervisor's terminal plays the user's."""

import json
import shlex
import signal
import subprocess
from pathlib import Path

import anyio
import psutil
import pytest

from hagicode_observe import Supervisor


def states():
    return [json.loads(line)["state"] for line in Path("events").read_text().splitlines()]


async def until(condition):
    with anyio.fail_after(30):
        while not condition():
            await anyio.sleep(0.02)


@pytest.mark.anyio
async def test_keys_resize_suspend_and_exit_status_pass_through(hagicode, fake_agent, home):
    watch = shlex.join([hagicode, "watch", fake_agent[0], "--events", "events", "--", *fake_agent[1:]])
    script = f'modes=$(stty -g); {watch}; test "$modes" = "$(stty -g)" && echo stopped; fg >/dev/null; echo "status $?"'
    script += '; test "$modes" = "$(stty -g)" && echo restored'
    async with Supervisor() as supervisor:
        user = await supervisor.launch("bash", ["-mc", script])

        async def enter(line, expected):
            await user.write(line)
            await until(lambda: expected in user.screen)

        await until(lambda: Path("events").exists() and "ready" in states())
        await enter("size\r", "size 120 40")
        user.resize(90, 25)
        await anyio.sleep(0.2)
        await enter("size\r", "size 90 25")
        await enter("work\r", "thinking")
        await enter("\x03", "stopped")
        await user.write("ask\r")
        await until(lambda: "waiting_for_user" in states())
        table = (await anyio.run_process([hagicode, "top"])).stdout.decode()
        assert "waiting_for_user" in table.splitlines()[1] and str(home / "project") in table
        await enter("n\rsuspend\r", "resumed")
        await user.write("exit 7\r")
        await user.wait_for("exited")
    assert user.screen.count("stopped") == 2 and user.screen.endswith("status 7\nrestored")
    assert (states()[0], states()[-1]) == ("starting", "error")


@pytest.mark.anyio
async def test_top_follows_an_agent_until_ctrl_c(hagicode, fake_agent):
    async with Supervisor() as supervisor:
        top = await supervisor.launch(hagicode, ["top"], size=(200, 20))
        agent = await supervisor.launch(fake_agent[0], fake_agent[1:])
        await agent.wait_for("ready")

        def row():
            return next((line for line in top.screen.splitlines() if str(agent.pid) in line.split()), "")

        await until(lambda: "ready" in row())
        await agent.write("ask\r")
        await until(lambda: "waiting_for_user" in row())
        await agent.kill()
        await until(lambda: not row())
        await top.send_keys("ctrl-c")
        assert (await top.wait_for("exited", "error")).exit_code == 130


def test_piped_input_ends_and_output_is_unchanged(hagicode):
    script = r"cat >got; printf '\033[31m\377%s' " + '"$1"'
    result = subprocess.run(
        [hagicode, "watch", "sh", "--", "-c", script, "-", "--events"], input=b"hi", capture_output=True
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, b"hi\x1b[31m\xff--events", b"")
    assert Path("got").read_text() == "hi"


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_the_agent_ends_with_the_watcher(hagicode, number, code):
    command = [hagicode, "watch", "sh", "--", "-c", "echo $$; exec sleep 60"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher:
        agent = psutil.Process(int(watcher.stdout.readline()))
        watcher.send_signal(number)
        assert watcher.wait(20) == code

    def has_ended():
        try:
            return agent.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    anyio.run(until, has_ended)


@pytest.mark.parametrize(("version", "is_warned"), [("2.1.358", False), ("9.0.1", True)])
def test_an_untested_version_gives_a_warning(hagicode, home, version, is_warned):
    (program := home / "claude").write_text(f"#!/bin/sh\necho '{version} (Claude Code)'\n")
    program.chmod(0o755)
    done = subprocess.run([hagicode, "watch", "claude", "--executable", program], capture_output=True, input=b"")
    assert done.returncode == 0
    assert (f"claude {version} is not a tested version (2.1.358)".encode() in done.stderr) == is_warned


def test_an_events_file_that_cannot_be_written_is_refused_first(hagicode):
    result = subprocess.run([hagicode, "watch", "touch", "--events", "no/file", "ran"], capture_output=True, text=True)
    assert result.returncode == 2 and "no/file" in result.stderr and not Path("ran").exists()
