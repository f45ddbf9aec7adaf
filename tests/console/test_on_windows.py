"""What the command does differently on Windows."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

# The key goes to everything in a console, so the command gets one of its own, and this program presses it there.
PRESS_KEY = """
import ctypes, os, signal, subprocess, sys, time
for number in (signal.SIGINT, signal.SIGBREAK):
    signal.signal(number, lambda *_: None)
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
run = subprocess.Popen(sys.argv[2:], stdin=subprocess.DEVNULL, stdout=sys.stdout, stderr=sys.stderr)
while not os.path.exists("pid"):
    time.sleep(0.02)
ctypes.windll.kernel32.GenerateConsoleCtrlEvent(int(sys.argv[1]), 0)
sys.exit(run.wait(3 + 3))
"""


@pytest.mark.parametrize(("key", "status"), [("CTRL_C_EVENT", 130), ("CTRL_BREAK_EVENT", 149)])
def test_a_key_stops_the_agent(tmp_path, key, status):
    words = ["hagicode", "run", "puppet", json.dumps([{"job": 60}, {"note": "next"}]), "--json"]
    argv = [sys.executable, "-c", PRESS_KEY, str(int(getattr(signal, key))), *words]
    done = subprocess.run(argv, input=b"", capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
    assert done.returncode == status, done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["result"]["status"] == "cancelled"
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text())) and not (tmp_path / "next").exists()


@pytest.mark.parametrize("words", [("run", "puppet", "-"), ("chat", "puppet")])
def test_pipes_carry_every_script(spawn, words):
    assert spawn(*words).communicate("日本語 é 🦆\n".encode())[0].decode().strip() == "日本語 é 🦆"


def test_a_chat_refuses_undo_by_name(spawn):
    assert b"/undo needs a POSIX system" in spawn("chat", "puppet").communicate(b"/undo\n")[1]
