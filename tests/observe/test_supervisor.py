"""Launching and driving, with real child processes on real pseudo-terminals."""

import json
import os
import socket
import sys
from pathlib import Path

import anyio
import psutil
import pytest

from hagicode import ExecutableNotFound, InvalidOption, UnknownProvider, Unsupported, UsageError
from hagicode_observe import Supervisor, WaitFailed, WaitTimeout, inspect_hooks, install_hooks

pytestmark = pytest.mark.anyio
both_loops = pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])

DONE = "turn_complete_waiting"
THIRD_PARTY = """
from hagicode_observe import Adapter, Reading, State

class Third(Adapter):
    settle_seconds = 0.05

    async def prepare(self, launch):
        launch.answers_by_hook = True

    def read_hook(self, payload):
        return Reading(State.TURN_COMPLETE_WAITING, answer=payload["said"].upper())

class Quick(Adapter):
    settle_seconds = 0.05
"""


@pytest.fixture
def launch(fake_agent, home, monkeypatch):
    """Launches the fake agent under adapters that another distribution registers."""
    (home / "third_party.py").write_text(THIRD_PARTY)
    (info := home / "third_party-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: third-party\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[hagicode.adapters]\nthird = third_party:Third\nquick = third_party:Quick\nbroken = third_party:Gone\n"
    )
    monkeypatch.syspath_prepend(home)
    return lambda supervisor, agent="quick", **options: supervisor.launch(
        agent, fake_agent[1:], executable=fake_agent[0], **options
    )


def is_alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


@both_loops
async def test_a_conversation(launch):
    async with Supervisor() as supervisor:
        first, second = supervisor.subscribe(), supervisor.subscribe()
        terminal = await launch(supervisor)
        await terminal.send("say Shall I proceed? (y/n)")
        await terminal.wait_for(DONE)
        assert await terminal.last_answer() == "Shall I proceed? (y/n)"
        await terminal.send("ask")
        assert (await terminal.wait_for("waiting_for_user")).reason == "permission"
        assert await terminal.last_answer() is None
        await terminal.send_keys("y", "enter")
        await terminal.wait_for(DONE)
        assert "you said y" in terminal.screen
        final = await terminal.exit()
        assert (final.state, final.exit_code, supervisor.terminals) == ("exited", 0, ())
    changes = [change async for change in first]
    assert changes == [change async for change in second]
    states = [change.state for change in changes]
    assert (states[:4], states[-2:]) == (["starting", "ready", "running", DONE], [DONE, "exited"])
    assert states.count("waiting_for_user") == 1
    assert json.loads(changes[0].to_json()).items() >= {"version": 1, "terminal": terminal.id, "agent": "quick"}.items()


async def test_interrupt_and_resize(launch):
    async with Supervisor() as supervisor:
        terminal = await launch(supervisor)
        await terminal.send("work")
        await terminal.interrupt()
        await terminal.wait_for(DONE)
        terminal.resize(70, 20)
        await terminal.send("size")
        await terminal.wait_for(DONE)
        assert "stopped" in terminal.screen and await terminal.last_answer() == "size 70 20"


async def test_a_crash_is_an_error_and_fails_whoever_waits(launch):
    async with Supervisor() as supervisor:
        terminal = await launch(supervisor)
        await terminal.send("exit 3", interpret=True)
        with pytest.raises(WaitFailed, match=r"(?s)status 3.*> exit 3") as caught:
            await terminal.wait_for(DONE)
        assert not isinstance(caught.value, WaitTimeout)
        assert (terminal.state, terminal.current.exit_code) == ("error", 3)
        with pytest.raises(WaitFailed):
            await terminal.write("x")


@pytest.mark.parametrize("mode", ["hybrid", "config"])
async def test_the_latest_window_title_is_kept(mode):
    script = r"printf '\033]0;First\007\033]2;Fix it; soon\007\033]1;icon\007'"
    async with Supervisor() as supervisor:
        terminal = await supervisor.launch("sh", ["-c", script], mode=mode)
        await terminal.wait_for("exited")
    assert terminal.title == "Fix it; soon"


async def test_nothing_is_typed_into_an_unknown_screen():
    async with Supervisor() as supervisor:
        terminal = await supervisor.launch("sh", ["-c", "echo Welcome, pick a theme; read x; touch typed"])
        with anyio.fail_after(10):
            while not terminal.screen:
                await anyio.sleep(0.02)
        with pytest.raises(WaitTimeout, match=r"(?s)state is starting.*pick a theme") as caught:
            await terminal.send("hello", timeout=0.5)
        assert caught.value.screen == "Welcome, pick a theme"
        assert (await terminal.kill()).state == "exited"
    assert not Path("typed").exists()


@both_loops
@pytest.mark.parametrize("way", ["error", "cancel"])
async def test_leaving_ends_the_whole_tree(launch, way, home):
    pids = []

    async def work(scope):
        async with Supervisor() as supervisor:
            terminal = await launch(supervisor)
            await terminal.send("spawn")
            await terminal.wait_for(DONE)
            pids.extend([terminal.pid, int(await terminal.last_answer())])
            assert all(map(is_alive, pids))
            if way == "error":
                raise KeyError("bare")
            scope.cancel()
            await anyio.sleep_forever()

    with anyio.CancelScope() as scope, pytest.raises(KeyError) if way == "error" else anyio.CancelScope():
        await work(scope)
    assert len(pids) == 2 and not any(map(is_alive, pids))
    assert not list(home.glob("hagicode-*/*"))


async def test_a_slow_subscriber_holds_up_nobody(launch):
    async with Supervisor() as supervisor:
        asleep, awake = supervisor.subscribe(backlog=5), supervisor.subscribe()
        for terminal in [await launch(supervisor) for _ in range(3)]:
            await terminal.send("turns 50")
        ends = 0
        with anyio.fail_after(20):
            while ends < 150:
                ends += (await anext(awake)).state == DONE
    kept = [change async for change in asleep]
    assert (len(kept), kept[-1].state) == (5, "exited") and asleep.dropped > 295


async def test_a_third_party_adapter_gets_its_hooks_over_a_private_socket(launch, home, caplog):
    async with Supervisor() as supervisor:
        terminal = await launch(supervisor, "third")
        [address] = home.glob("hagicode-*/*/socket")
        assert [path.stat().st_mode & 0o777 for path in (address, *address.parents[:2])] == [0o600, 0o700, 0o700]
        for message in (b"third\nnot JSON", b"third\n[]", b'other\n{"said": "no"}', b"third\n{}"):
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(address))
                client.sendall(message)
        await terminal.send("hook hello")
        await terminal.wait_for(DONE)
        assert await terminal.last_answer() == "HELLO"
    assert "The adapter third failed" in caplog.text


async def test_the_installed_receiver_reports_in_the_mode_config():
    path = install_hooks("gemini").path
    before = path.read_bytes()
    line = json.loads(before)["hooks"]["AfterAgent"][0]["hooks"][0]["command"]
    events = ["SessionStart", "BeforeAgent", "AfterAgent"]
    script = "".join(f"""echo '{{"hook_event_name": "{name}"}}' | {line}; """ for name in events) + "read x"
    async with Supervisor() as supervisor:
        subscription = supervisor.subscribe()
        terminal = await supervisor.launch("gemini", ["-c", script], executable="sh", mode="config")
        await terminal.wait_for(DONE)
        assert terminal.screen == ""
    assert [change.state async for change in subscription] == ["starting", "ready", "running", DONE, "exited"]
    assert path.read_bytes() == before


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])
@pytest.mark.parametrize("mode", ["hybrid", "config"])
async def test_inspecting_and_launching_change_no_file_of_the_users(agent, mode, home):
    def files():
        paths = (path for path in home.rglob("*") if not path.relative_to(home).parts[0].startswith("hagicode-"))
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) if path.is_file() else None for path in paths}

    (program := home / "agent").write_text('#!/bin/sh\necho 2.0.0; test "$1" = --version || read line\n')
    program.chmod(0o755)
    install_hooks(agent, command="theirs")
    if mode == "config":
        install_hooks(agent)
    before = files()
    assert inspect_hooks(agent).installed == (mode == "config")
    async with Supervisor() as supervisor:
        await supervisor.launch(agent, executable=program, mode=mode)
        assert files() == before
    assert files() == before


async def test_text_that_would_act_as_keys_or_commands_is_refused():
    async with Supervisor() as supervisor:
        terminal = await supervisor.launch("gemini", executable="cat")
        for prompt in ("", "a\x1b[201~\rb", " /quit", "!rm x"):
            with pytest.raises(InvalidOption):
                await terminal.send(prompt)
        with pytest.raises(InvalidOption, match="no key 'entr'"):
            await terminal.send_keys("a", "entr")
        with pytest.raises(InvalidOption, match="running"):
            await terminal.wait_for("busy")
        assert terminal.screen == ""


async def test_a_launch_that_cannot_work_says_why_and_leaves_nothing(launch, home):
    (broken := home / "program").write_text("#!/no/such/interpreter")
    broken.chmod(0o755)
    async with Supervisor() as supervisor:
        for agent, options, error, cause in [
            ("no-such-program", {}, ExecutableNotFound, "no-such-program"),
            (str(broken), {}, ExecutableNotFound, "cannot be started"),
            ("broken", {}, UnknownProvider, "third_party:Gone"),
            ("cat", {"cwd": "gone"}, InvalidOption, "gone"),
            ("cat", {"mode": "fast"}, InvalidOption, "hybrid"),
            ("cat", {"size": (0, 5)}, InvalidOption, "size"),
            ("cat", {"args": "-n"}, InvalidOption, "list"),
            ("codex", {"executable": "cat", "mode": "config"}, UsageError, "hooks install codex"),
        ]:
            with pytest.raises(error, match=cause):
                await supervisor.launch(agent, **options)
        assert not list(home.glob("hagicode-*/*"))
        (home / f"hagicode-{os.getuid()}").chmod(0o755)
        with pytest.raises(UsageError, match="only you"):
            await supervisor.launch("cat")
    with pytest.raises(UsageError, match="not open"):
        await supervisor.launch("cat")


async def test_windows_is_told_so(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Unsupported, match="Windows"):
        patch.setattr(sys, "platform", "win32")
        await Supervisor().__aenter__()
