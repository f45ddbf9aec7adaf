"""A stand-in CLI. Each prompt is Python code, which runs in a thread with the helpers below."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

SLEEP = [sys.executable, "-S", "-c", "import time; time.sleep(120)"] if os.name == "nt" else ["/bin/sleep", "120"]
output = threading.Lock()
interrupted = threading.Event()
answers = queue.Queue()
steering = queue.Queue()
memory = []
deaf = threading.Event()


class Interrupted(Exception):
    pass


def raw(data):
    with output:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def send(**frame):
    raw(json.dumps(frame).encode() + b"\n")


def say(text):
    send(type="text", text=str(text))


def pause(seconds=60):
    if interrupted.wait(seconds):
        raise Interrupted


def flood(count):
    for _ in range(count // 100):
        raw(b'{"type":"text","text":"abcde"}\n' * 100)
        pause(0)


def ask(id="r1", kind="execute", paths=(), **more):
    send(type="permission", id=id, kind=kind, paths=paths, **more)
    return wait_for(answers)


def question(id="q1", multi=False):
    send(type="question", id=id, multi=multi)
    return wait_for(answers)


def wait_for(items):
    while items.empty():
        pause(0.005)
    return items.get()


def child(name, *, prefix=(), **how):
    """Starts a long sleep, and leaves its id in the file `name`."""
    process = subprocess.Popen([*(prefix if os.name == "posix" else ()), *SLEEP], stdin=subprocess.DEVNULL, **how)
    note(name, process.pid)


def daemon(name):
    if os.name == "nt":  # Detached, with no environment, and with a parent that has gone.
        how = (
            "creationflags=s.DETACHED_PROCESS | s.CREATE_NEW_PROCESS_GROUP, stdout=s.DEVNULL, stderr=s.DEVNULL, env={}"
        )
        start = f"import subprocess as s; print(s.Popen({SLEEP}, stdin=s.DEVNULL, {how}).pid)"
        return note(name, int(subprocess.check_output([sys.executable, "-c", start], stdin=subprocess.DEVNULL)))
    subprocess.run(f"nohup setsid sleep 120 >/dev/null 2>&1 & echo $! > {name}.new; mv {name}.new {name}", shell=True)


def note(name, value=""):
    Path(f"{name}.new").write_text(str(value))
    os.replace(f"{name}.new", name)


def stubborn():
    deaf.set()


def turn(code):
    try:
        exec(code, globals())
        send(type="end")
    except Interrupted:
        send(type="end", cancelled=True)


def main():
    if "--version" in sys.argv:
        return print("stand-in 4.5.6")
    exec(os.environ.get("AT_START", ""), globals())
    for frame in map(json.loads, sys.stdin.buffer):
        if frame["type"] == "hello":
            id = frame["resume"] or f"conversation-{os.getpid()}"
            if frame["resume"] and not Path(id).exists():
                send(type="end", error="session_not_found")
                continue
            memory.extend(json.loads(Path(id).read_text()) if frame["resume"] else [])
            send(type="ready", id="hello", session=id, resumed=bool(frame["resume"]))
        elif frame["type"] == "prompt":
            interrupted.clear()
            memory.append(frame["text"])
            Path(id).write_text(json.dumps(memory))
            threading.Thread(target=turn, args=(frame["text"],), daemon=True).start()
        elif frame["type"] == "interrupt" and not deaf.is_set():
            interrupted.set()
        elif frame["type"] in ("answer", "steer"):
            (answers if frame["type"] == "answer" else steering).put(frame["value"])
    if deaf.is_set():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(120)
    os._exit(0)


main()
