"""A stand-in CLI. Its prompt is Python code, which runs with the helpers below. It ignores interrupts."""

import json
import os
import sys
import time

model, trust_project = sys.argv[1:3]


def send(**frame):
    print(json.dumps(frame), flush=True)


def say(text):
    send(type="text", text=str(text))


def write(path, content="x\n"):
    with open(f"{path}.new", "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    os.replace(f"{path}.new", path)


def ask(type="permission", **input):
    send(type=type, id=str(time.monotonic_ns()), input=input)
    return json.loads(sys.stdin.readline()).get("answer")


def hang(pid_file):
    """Starts a child in a session of its own, notes both ids, and sleeps."""
    if (child := os.fork()) == 0:
        os.setsid()
    else:
        write(pid_file, f"{os.getpid()} {child}")
    time.sleep(120)
    os._exit(1)


for line in sys.stdin:
    send(type="session", id=f"session-{os.getpid()}")
    exec(json.loads(line)["prompt"])
    send(type="usage")
    send(type="end")
