"""A small line-based agent that no adapter knows. Each prompt is an order."""

import json
import os
import signal
import subprocess
import sys
import time

while True:
    try:
        order, _, rest = input("> ").partition(" ")
    except EOFError:
        break
    if order == "say":
        print(rest)
    elif order == "ask":
        print("you said", input("Proceed? (y/n) "))
    elif order == "work":
        try:
            print("⠹ thinking")
            time.sleep(60)
        except KeyboardInterrupt:
            print("\nstopped")
    elif order == "spawn":
        print(subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
    elif order == "size":
        print("size", *os.get_terminal_size())
    elif order == "turns":
        print("\x1b]7501;state=working\a\x1b]7501;state=done\a" * int(rest))
    elif order == "hook":
        print("\x1b]7501;state=working\a")
        subprocess.run(["sh", os.environ["HAGICODE_HOOK"], "third"], input=json.dumps({"said": rest}), text=True)
        print("\x1b]7501;state=done\a")
    elif order == "suspend":
        os.kill(0, signal.SIGTSTP)
        print("resumed")
    elif order == "exit":
        sys.exit(int(rest))
