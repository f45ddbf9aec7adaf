import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import anyio
import psutil
import pytest

if os.name == "posix":
    import fcntl

import hagicode
from hagicode.process import Containment, reap_orphans

SLACK = 2
FAMILY = """
note('cli', os.getpid()); note('scratch', os.environ['SCRATCH'])
child('plain'); child('own-session', start_new_session=True); child('no-env', start_new_session=True, env={})
child('nohup', prefix=['nohup'], stdout=subprocess.DEVNULL); daemon('daemon')
"""
NAMES = ("cli", "plain", "own-session", "no-env", "nohup", "daemon")


@pytest.mark.anyio
@pytest.mark.parametrize("how", ["break", "cancel", "timeout", "interrupt"])
@pytest.mark.parametrize("attitude", ["pass", "stubborn()"])
async def test_after_a_stop_the_next_command_never_runs(how, attitude, noted):
    code = f"{attitude}; note('cli', os.getpid()); say('working'); pause(); note('next')"
    async with hagicode.open_session("stand-in") as session:
        with anyio.CancelScope() as scope:
            async with session.stream(code, timeout=0.3 if how == "timeout" else None) as turn:
                async for event in turn:
                    if isinstance(event, hagicode.TextDelta):
                        asked_at = time.monotonic()
                        if how == "break":
                            break
                        if how == "cancel":
                            scope.cancel()
                        if how == "interrupt":
                            await session.interrupt()
        assert time.monotonic() - asked_at < 1 + SLACK
        assert turn.result.status == ("failed" if how == "timeout" else "cancelled")
        noted.wait("cli")
        assert noted.alive() == ({"cli"} if attitude == "pass" else set())
        assert (await session.run("say(len(memory))")).text == "2"
    assert not Path("next").exists()


@pytest.mark.anyio
@pytest.mark.parametrize("ending", ["", "stubborn()", "stubborn(); pause()", "pause(0.2); os.kill(os.getpid(), 9)"])
async def test_closing_ends_the_whole_family(ending, noted):
    code = FAMILY.replace("; child('no-env', start_new_session=True, env={})", "") if "kill" in ending else FAMILY
    async with hagicode.open_session("stand-in") as session, session.stream(code + ending) as turn:
        await noted.appear(*(name for name in NAMES if name in code))
        if "pause()" not in ending:
            async for _ in turn:
                pass
        closing_at = time.monotonic()
    assert time.monotonic() - closing_at < 3 + SLACK
    assert not noted.alive() and not Path(Path("scratch").read_text()).exists()


@pytest.mark.anyio
async def test_an_option_keeps_nohup_children_and_daemons(noted):
    async with hagicode.open_session("stand-in", keep_detached=True) as session:
        await session.run(FAMILY + "pause(0.2)")
        noted.wait(*NAMES)
    assert noted.alive() == {"nohup", "daemon"}


@pytest.mark.anyio
async def test_the_agent_beneath_a_wrapper_ends_too(tmp_path, noted):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\ntrap "" TERM\n"{sys.executable}" "$@"\nsleep 60\n')
    wrapper.chmod(0o755)
    await hagicode.run("stand-in", "stubborn(); note('cli', os.getpid())", executable=wrapper)
    noted.wait("cli")
    assert not noted.alive()


@pytest.mark.anyio
async def test_closing_one_session_leaves_another_alone(noted):
    async with hagicode.open_session("stand-in") as older:
        async with hagicode.open_session("stand-in") as newer:
            await newer.run("pass")
            await older.run("daemon('daemon')")
        noted.wait("daemon")
        assert noted.alive() == {"daemon"}


def test_repeated_native_cancellation_does_not_stop_the_cleanup(noted):
    async def main():
        task = asyncio.create_task(hagicode.run("stand-in", f"stubborn(){FAMILY}pause()"))
        await noted.appear(*NAMES)
        while not task.done():
            task.cancel()
            await asyncio.sleep(0.01)
        assert not await asyncio.to_thread(noted.alive, 3 + SLACK)

    asyncio.run(main())


def test_a_session_held_across_a_yield_stops_when_its_generator_is_dropped(noted):
    async def response_body():
        code = "note('cli', os.getpid()); say('x'); pause()"
        async with hagicode.open_session("stand-in") as session, session.stream(code) as turn:
            async for event in turn:
                yield event

    async def main():
        problems = []
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: problems.append(context))
        async for event in response_body():
            if isinstance(event, hagicode.TextDelta):
                noted.wait("cli")
                break
        assert not await asyncio.to_thread(noted.alive, 3 + SLACK) and not problems

    asyncio.run(main())


@pytest.fixture
def start_host():
    hosts = []

    def start(code, before="pass", **options):
        opening = f"with hagicode.sync.open_session('stand-in', **{options}) as session:"
        program = f"import os, time, hagicode\n{opening}\n {before}\n session.run({code!r})"
        hosts.append(subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL))
        return hosts[-1]

    yield start
    for host in hosts:
        host.kill()
        host.wait()


@pytest.mark.parametrize("number", [9, signal.SIGTERM, signal.SIGINT])
def test_nothing_outlives_its_host(number, start_host, noted):
    host = start_host(f"stubborn(){FAMILY}pause()")
    noted.wait(*NAMES)
    host.kill() if number == 9 else host.send_signal(number)
    assert not noted.alive(within=2 + SLACK)
    scratch, deadline = Path(Path("scratch").read_text()), time.monotonic() + SLACK
    while scratch.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux lets `kill` name a thread")
def test_ctrl_c_that_does_not_break_a_blocking_wait_still_stops(start_host, noted):
    host = start_host("note('cli', os.getpid()); pause()")
    noted.wait("cli")
    os.kill(next(thread.id for thread in psutil.Process(host.pid).threads() if thread.id != host.pid), signal.SIGINT)
    assert not noted.alive(within=3 + SLACK)


def test_a_fork_of_the_host_does_not_hide_its_death(start_host, noted):
    fork = "os.fork() or (open('fork.new', 'w').write(str(os.getpid())), os.rename('fork.new', 'fork'), time.sleep(60))"
    host = start_host("stubborn(); note('cli', os.getpid()); pause()", before=fork)
    noted.wait("cli")
    host.kill()
    try:
        assert not noted.alive(within=2 + SLACK)
    finally:
        noted.wait("fork")


def kill_with_its_guardian(host):
    for process in psutil.Process(host.pid).children():
        if process.cmdline()[-1].endswith("tree.py"):
            process.kill()
    host.kill()
    host.wait()


def test_orphans_of_a_dead_host_are_reaped_and_a_live_hosts_are_kept(start_host, noted, tmp_path):
    file = str(tmp_path / "state/owned.json")
    dying = start_host(f"stubborn(){FAMILY}pause()", ownership_file=file)
    start_host("note('other', os.getpid()); pause()", ownership_file=file)
    noted.wait(*NAMES, "other")
    assert reap_orphans(file) == []
    kill_with_its_guardian(dying)
    assert noted.alive(within=0.2) == {*NAMES, "other"}

    assert set(reap_orphans(file)) == {noted.processes[name].pid for name in NAMES}
    assert noted.alive(within=0.5) == {"other"}
    assert [entry["pid"] for entry in json.loads(Path(file).read_text())["processes"]] == [noted.processes["other"].pid]


def test_a_reused_id_is_never_signalled(start_host, noted, tmp_path):
    file = tmp_path / "owned.json"
    host = start_host("note('cli', os.getpid()); pause()", ownership_file=str(file))
    noted.wait("cli")
    document = json.loads(file.read_text())
    host.kill()
    host.wait()
    assert not noted.alive(within=2 + SLACK)
    with subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]) as stranger:
        document["processes"][0]["pid"] = stranger.pid
        file.write_bytes(b"\xef\xbb\xbf" + json.dumps(document, indent=1).replace("\n", "\r\n").encode())
        reaped, survived = reap_orphans(file), stranger.poll() is None
        stranger.kill()
    assert (reaped, survived, json.loads(file.read_text())) == ([], True, {"version": 1, "processes": []})


@pytest.mark.anyio
async def test_a_closed_session_leaves_the_ownership_file(tmp_path):
    file = tmp_path / "owned.json"
    async with hagicode.open_session("stand-in", ownership_file=file):
        assert json.loads(file.read_text())["processes"][0]["host_pid"] == os.getpid()
    assert json.loads(file.read_text())["processes"] == []


FOREIGN_MARKER = {"marker": "PATH", "pid": 0, "started": 0, "host_pid": 0, "host_started": 0}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("my notes", "not an ownership file"),
        ('{"version": 2}', "Upgrade"),
        (json.dumps({"version": 1, "processes": [FOREIGN_MARKER]}), "not an ownership file"),
        pytest.param("[" * 5000, "not an ownership file", id="deep"),
    ],
)
def test_another_kind_of_file_is_left_alone(tmp_path, content, complaint):
    (file := tmp_path / "owned.json").write_text(content)
    with pytest.raises(hagicode.InvalidOption, match=complaint):
        reap_orphans(file)
    with pytest.raises(hagicode.InvalidOption, match=complaint):
        hagicode.sync.run("stand-in", "pass", ownership_file=file)
    assert file.read_text() == content


@pytest.mark.parametrize("field", ["pid", "host_pid", "started", "host_started"])
@pytest.mark.parametrize("value", [-(2**63), 10**400, True, float("nan")], ids=["negative", "huge", "bool", "nan"])
def test_an_impossible_number_is_refused(tmp_path, field, value):
    containment = Containment(ownership_file=(file := tmp_path / "owned.json"))
    document = json.loads(file.read_text())
    containment.kill()
    document["processes"][0][field] = -1 if "pid" in field and value < 0 else value
    file.write_text(json.dumps(document))
    with pytest.raises(hagicode.InvalidOption, match="not an ownership file"):
        reap_orphans(file)


@pytest.fixture
def lock():
    """The lock of owned.json, held for at most ten seconds, so that a blocked loop fails the test and goes on."""
    with open("owned.json.lock", "w") as file:
        (timer := threading.Timer(10, fcntl.flock, (file, fcntl.LOCK_UN))).start()
        yield lambda how: fcntl.flock(file, how)
        timer.cancel()


def listed():
    return json.loads(Path("owned.json").read_text())["processes"]


@pytest.mark.anyio
async def test_a_start_waits_for_the_lock_without_blocking_and_within_its_limit(lock):
    lock(fcntl.LOCK_EX)
    options, started = {"ownership_file": "owned.json", "env": {"AT_START": "note('ran')"}}, time.monotonic()
    with pytest.raises(hagicode.TurnFailed, match="timeout"):
        await hagicode.run("stand-in", "pass", start_timeout=0.1, **options)
    assert time.monotonic() - started < 0.1 + SLACK and not Path("ran").exists()

    async def release():
        await anyio.sleep(0.1)
        lock(fcntl.LOCK_UN)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(release)
        async with hagicode.open_session("stand-in", **options) as session:
            assert [entry["pid"] for entry in listed()] == [int((await session.run("say(os.getpid())")).text)]


@pytest.mark.anyio
async def test_a_held_lock_delays_no_stop_and_the_entry_goes_once_it_is_free(lock, noted):
    async with hagicode.open_session("stand-in", ownership_file="owned.json") as session:
        await session.run("note('cli', os.getpid()); say('x')")
        noted.wait("cli")
        lock(fcntl.LOCK_EX)
        started = time.monotonic()
    assert time.monotonic() - started < 3 + SLACK and not noted.alive() and listed()
    lock(fcntl.LOCK_UN)
    with anyio.fail_after(SLACK):
        while listed():
            await anyio.sleep(0.01)


def test_outside_an_event_loop_a_containment_is_listed_when_it_has_been_made(lock):
    lock(fcntl.LOCK_EX)
    threading.Timer(0.1, lock, [fcntl.LOCK_UN]).start()
    containment = Containment(ownership_file="owned.json")
    assert [entry["marker"] for entry in listed()] == list(containment.env)
    containment.kill()
    assert listed() == []


def test_as_pid_1_we_reap_the_agents_orphans_and_none_of_the_hosts_children(run_host):
    as_init = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if not shutil.which("unshare") or subprocess.run([*as_init, "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip("needs a PID namespace")
    program = f"""
        import psutil, subprocess
        own = [subprocess.Popen(['sh', '-c', 'exit 7'], start_new_session=apart) for apart in (False, True)]

        def zombies():
            dead = {{child.pid for child in psutil.Process().children() if child.status() == psutil.STATUS_ZOMBIE}}
            return dead - {{process.pid for process in own}}

        with hagicode.sync.open_session('stand-in') as session:
            pid = session.run("say(subprocess.getoutput('env -i setsid /bin/true & echo $!'))").text
            while psutil.pid_exists(int(pid)):  # It ended by itself, and the session lives on.
                time.sleep(0.02)
            session.run({FAMILY + "say('x')"!r})
        print(zombies())
        print(asyncio.run(hagicode.process.run_command(['sh', '-c', 'setsid sleep 60 & true & exit 3'])).exit_code)
        print(zombies(), [process.wait() for process in own])
    """
    assert run_host(program, prefix=as_init) == ["set()", "3", "set() [7, 7]"]
