import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import httpx
import psutil
import pytest

CALL = {"type": "tool.call", "id": "c", "name": "Bash"}


def is_running(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("how", [9, signal.SIGTERM])
def test_a_restart_loses_nothing(serve, ask, eventually, how):
    served = serve()
    chat, key = served.chat(), {"Idempotency-Key": "k"}
    chat.run({"note": "pid"})
    chat.send("so far", CALL, ask, headers=key)
    chat.send({"note": "ran"})
    with chat.follow() as before, contextlib.suppress(httpx.TransportError):
        request = before.until("permission.request")
        served.kill() if how == 9 else served.process.terminate()
        list(before)
    assert how == 9 or served.process.wait(10) == 143
    eventually(lambda: not is_running(int((served.project / "pid").read_text())), 5)
    served.restart()

    after = chat.stored()
    assert after.seen[: len(before.seen)] == before.seen
    rest = [event for _, event in after.seen[after.types().index("permission.request") + 1 :]]
    assert [e["type"] for e in rest] == [
        "request.resolved",
        "tool.completed",
        "turn.ended",
        "user.message",
        "turn.ended",
    ]
    assert (rest[0]["id"], rest[0]["outcome"], rest[1]["is_error"]) == (request["id"], "withdrawn", True)
    for result in (rest[2]["result"], rest[4]["result"]):
        assert result["status"] == "failed" and "server stopped" in result["error"]["message"]
    assert (chat.state()["state"], chat.state()["requests"]) == ("idle", [])
    assert chat.post(f"requests/{request['id']}", {"allow": True}).json() == {"applied": False}
    assert chat.send("so far", CALL, ask, headers=key).json() == {"turn": 2}
    again = chat.run("back")
    assert again.seen[1][1]["resumed"] and again.text() == "back" and not (served.project / "ran").exists()
    assert served.log.read_text() == ""


def test_what_a_client_saw_of_a_flood_outlasts_a_kill(serve):
    served = serve()
    (chat := served.chat()).send({"flood": "x"})
    with chat.follow() as before, contextlib.suppress(httpx.TransportError):
        for _ in before:
            if len(before.seen) == 2000:
                served.kill()
    served.restart()
    after = chat.stored()
    assert after.seen[: len(before.seen)] == before.seen and after.types().count("turn.ended") == 1


@pytest.mark.parametrize("then", ["space is freed", "it is killed"])
def test_a_full_disk_stops_the_turn(serve, ask, eventually, then):
    resource = pytest.importorskip("resource")
    served = serve("-otrack_changes=false")
    chat = served.chat()
    chat.send(CALL, {"note": "pid"}, ask, {"flood": "x"})
    chat.send({"note": "ran"})
    with chat.follow() as events:
        request = events.until("permission.request")
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        chat.post(f"requests/{request['id']}", {"allow": True})
        for result in (events.result(), events.result()):
            assert result["status"] == "failed" and "disk is full" in result["error"]["message"]
    eventually(lambda: not is_running(int((served.project / "pid").read_text())), 5)
    for refused in (chat.send("more"), served.create()):
        assert refused.status_code == 507 and "Free some space" in refused.json()["detail"]
    if then == "it is killed":
        served.kill()
        served.restart()
    else:
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert chat.run("back").text() == "back"
    served.restart()
    assert chat.stored().seen[: len(events.seen)] == events.seen and chat.stored().types().count("turn.ended") == 3
    assert not (served.project / "ran").exists() and not list(served.store.glob("unsaved*"))


def refusal(served, *more):
    done = subprocess.run([*served.argv, *more], env=served.env, cwd=served.project, capture_output=True, text=True)
    assert done.returncode in (1, 2) and "Traceback" not in done.stderr
    return done.stderr


def test_a_second_server_is_refused_and_cuts_no_turn(served, chat, ask):
    chat.send(ask)
    assert "Another server is using the store" in refusal(served, "--port=0")
    assert "Choose another --port" in refusal(served, f"--store={chat.folder}")
    assert chat.state()["state"] == "waiting"


def test_the_store_is_private(served, chat):
    chat.run("Hello")
    assert {os.stat(path).st_mode & 0o077 for path in [served.store, *served.store.glob("chats.db*")]} == {0}


def test_a_store_that_cannot_be_read_is_left_alone(served, tmp_path):
    with contextlib.closing(sqlite3.connect(file := tmp_path / "chats.db")) as later:
        later.execute("PRAGMA user_version = 2")
    before = file.read_bytes()
    assert "Upgrade hagicode-server" in refusal(served, f"--store={tmp_path}") and file.read_bytes() == before
    file.write_text("notes, " * 100)
    assert "not a database" in refusal(served, f"--store={tmp_path}") and file.read_text() == "notes, " * 100


def test_version_1_of_the_store_opens(serve, tmp_path):
    (store := tmp_path / "old").mkdir()
    shutil.copy(Path(__file__).with_name("stored") / "chats-1.db", store / "chats.db")
    served = serve(f"--store={store}", "-C/")
    (listed,) = served.http.get("/v1/sessions").json()
    assert (listed["title"], listed["provider"], listed["state"]) == ("Hello", "puppet", "idle")
    (chat := served.chat()).id = listed["id"]
    ended = [event["result"] for _, event in chat.stored().seen if event["type"] == "turn.ended"]
    assert [(result["status"], result["text"]) for result in ended] == [("completed", "Hello"), ("failed", "")]
    assert listed["updated"] <= time.time()
