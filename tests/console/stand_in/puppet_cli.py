"""A CLI whose prompt is its script: a JSON list of steps. Any other prompt is echoed."""

import json
import os
import subprocess
import sys
import time

FRAMES = map(json.loads, sys.stdin.buffer)


def send(**frame):
    print(json.dumps(frame), flush=True)


def say(text):
    send(event={"type": "text.delta", "text": text})


def note(name, pid):
    with open(f"{name}.new", "w") as file:
        file.write(str(pid))
    os.replace(f"{name}.new", name)


def play(step):
    match step:
        case str():
            say(step)
        case {"run": command}:
            subprocess.run(["/bin/sh", "-c", command])
        case {"job": seconds}:
            job = subprocess.Popen([sys.executable, "-S", "-c", f"import time; time.sleep({seconds})"])
            note("pid", job.pid)
            job.wait()
        case {"sleep": seconds}:
            time.sleep(seconds)
        case {"until": name}:
            while not os.path.exists(name):
                time.sleep(0.02)
        case {"note": name}:
            note(name, os.getpid())
        case {"python": code}:
            exec(code)
        case {"flood": text}:
            while True:
                say(text)
        case {"ticks": count, "seconds": pause}:
            for _ in range(count):
                time.sleep(pause)
                say(f"{time.monotonic()} ")
        case {"type": "permission.request" | "question.request"}:
            send(event=step)
            say(f"answer={next(FRAMES)['answer']}")
        case {"type": _}:
            send(event=step)
        case _:
            send(**step)


if "--version" in sys.argv:
    sys.exit(print(os.environ.get("PUPPET_VERSION", "1.0.0")))
if "--die" in sys.argv:
    sys.exit("fatal: no licence")
if "--hang" in sys.argv:
    open("hanging", "w").close()
    time.sleep(60)
send(reply=next(FRAMES)["id"])
for frame in FRAMES:
    for step in json.loads(frame["prompt"]) if frame["prompt"].startswith("[") else [frame["prompt"]]:
        play(step)
    send(end=True)
