"""For each number on stdin, runs a batch in the current repository and sends it SIGKILL before that step.

A step is a start of a program, or a change of a file. It prints the step, or `end` if the batch had fewer.
"""

import asyncio
import os
import signal
import sys
import tempfile

import anyio

import hagicode
from hagicode_fanout import Task, run_batch

CHANGES = {"subprocess.Popen", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.utime"}
CODE = "write('work'); os.remove('.git'); write(os.environ['WORKED'])"


def run(steps, tell):
    last = None

    def count(event, arguments):
        nonlocal steps, last
        is_write = event == "open" and "w" in str(arguments[1]) and not isinstance(arguments[0], int)
        # Two of a row of deletions stand for all: before it, and in its middle.
        is_another_deletion = event in ("os.remove", "os.rmdir") and arguments[1] != -1 and last == "deleting"
        is_idle = event == "os.mkdir" and os.path.isdir(arguments[0])
        if (event in CHANGES or is_write) and not is_idle and (not is_another_deletion or arguments[0] == "code.txt"):
            last = "deleting" if event in ("os.remove", "os.rmdir") and arguments[1] != -1 else event
            if (steps := steps - 1) < 0:
                os.write(tell, f"{event} {arguments[:2]!a}".encode())
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    asyncio.run(run_batch([Task("scribe", CODE, id="a", check="touch litter")], name="night"))
    os.write(tell, b"end")


sys.dont_write_bytecode = True
tempfile.gettempdir()  # Its first call writes a file of its own.
hagicode.open_session("scribe")  # Loads what every fork needs.
asyncio.run(anyio.sleep(0))
for line in sys.stdin:
    hear, tell = os.pipe()
    if (child := os.fork()) == 0:
        try:
            run(int(line), tell)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    os.close(tell)
    print(os.read(hear, 4096).decode(), flush=True)
    os.close(hear)
