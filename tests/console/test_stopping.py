import json
import os
import signal
import time

import psutil
import pytest

LONG_JOB = json.dumps(["Working.\n", {"job": 60}, {"note": "next"}])
DEADLINE = 3 + 3  # The promise, and slack for a busy machine.


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), ("close", 141)])
def test_the_agent_stops_with_the_command(spawn, until, tmp_path, how, status):
    run = spawn("run", "puppet", LONG_JOB, "--json")
    until((tmp_path / "pid").exists)
    if how == "close":
        run.stdout.close()
    else:
        run.send_signal(how)
    assert run.wait(DEADLINE) == status
    assert not is_alive(int((tmp_path / "pid").read_text())) and not (tmp_path / "next").exists()
    assert run.stderr.read().splitlines() == [
        b"Interrupted.",
        b"Resume with: hagicode run puppet --resume s-1 'Go on.'",
    ]
    if how != "close":
        assert json.loads(run.stdout.readlines()[-1])["result"]["status"] == "cancelled"


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux lets `kill` name a thread")
def test_a_signal_that_does_not_break_the_loops_wait_still_stops(spawn, until, tmp_path):
    run = spawn("run", "puppet", LONG_JOB, "--json")
    until((tmp_path / "pid").exists)
    time.sleep(0.2)  # Until the loop sleeps.
    os.kill(next(thread.id for thread in psutil.Process(run.pid).threads() if thread.id != run.pid), signal.SIGINT)
    assert run.wait(DEADLINE) == 130


def test_an_interrupted_start_ends_with_an_event(spawn, until, tmp_path):
    run = spawn("run", "puppet", "hi", "--json", "--arg=--hang")
    until((tmp_path / "hanging").exists)
    run.send_signal(signal.SIGINT)
    assert run.wait(DEADLINE) == 130 and json.load(run.stdout)["result"]["status"] == "cancelled"


def test_a_reader_that_stalls_does_not_hold_up_a_stop(spawn):
    run = spawn("run", "puppet", json.dumps([{"flood": "x" * 10_000}]))
    run.stdout.read(1)
    (agent,) = [child for child in psutil.Process(run.pid).children() if "puppet_cli" in child.cmdline()[-1]]
    time.sleep(0.1)
    run.terminate()
    assert run.wait(DEADLINE) == 143
    assert not is_alive(agent.pid)


def test_a_chat_that_waits_for_a_pipe_stops(spawn):
    chat = spawn("chat", "puppet", bufsize=0)
    chat.stdin.write(b"hi\n")
    assert chat.stdout.readline() == b"hi\n" and chat.stderr.readline().startswith(b"Done")
    time.sleep(0.2)  # Until it reads again.
    chat.terminate()
    assert chat.wait(DEADLINE) == 143 and b"Error" not in chat.stderr.read()
