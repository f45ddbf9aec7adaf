"""A stand-in agent for frames that no real one can be made to send. Its argument is a file of steps by method.

Each call of a method plays its next list of steps, and the last list repeats. A step is a frame to send, or "wait"
for the client's next frame. Frames between two waits leave in one write.
"""

import json
import sys

with open(sys.argv[1], encoding="utf-8") as file:
    script = json.load(file)

for line in sys.stdin:
    call = json.loads(line)
    plays = script.get(call.get("method"), [[{"result": {}}] if "method" in call and "id" in call else []])
    for step in plays.pop(0) if len(plays) > 1 else plays[0]:
        if step == "wait":
            sys.stdout.flush()
            sys.stdin.readline()
        else:
            print(json.dumps({"jsonrpc": "2.0", **({} if "method" in step else {"id": call["id"]}), **step}))
    sys.stdout.flush()
