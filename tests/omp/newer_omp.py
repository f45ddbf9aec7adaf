"""Stands in for OMP 18.3.1 and later, after their published protocol. Nothing here was recorded."""

import json
import sys
import time

commands = map(json.loads, sys.stdin)
has_ask_dialog = "--without-ask-dialog" not in sys.argv


def send(type, **fields):
    print(json.dumps({"type": type, **fields}), flush=True)


def run(text):
    send("agent_start")
    send("message_start", message={"role": "assistant"})
    send("message_update", assistantMessageEvent={"type": "text_delta", "delta": text})
    send("message_end", message={"role": "assistant", "stopReason": "stop"})
    send("agent_end")


def ask():
    options = [{"label": "Ham, sliced"}, {"label": "Egg"}]
    questions = [{"id": "a", "question": "Toppings?", "multi": True, "options": options}]
    send("extension_ui_request", id="d", method="ask", questions=questions)
    response = next(commands)
    run(json.dumps(response.get("answers")))
    return "aborted" if response.get("cancelled") else "completed"


def play(scene, id):
    result = {"status": "completed", "sessionSettled": scene != "background"}
    if scene == "ask":
        result["status"] = ask()
    else:
        run(scene)
    if scene in ("error", "aborted"):
        result |= {"status": scene, "error": {"message": "Slow down", "httpStatus": 429}}
    time.sleep(0.05)  # A host that took agent_end for the end would be gone by now.
    send("prompt_result", id=id, agentInvoked=True, **result)
    time.sleep(0.05)
    if scene == "background":
        run("woke")
    send("session_settled")


send("ready")
started = json.dumps({"kind": "started", "hasGate": False})  # What our extension says where it cannot hold calls.
send("extension_ui_request", id="s", method="setStatus", statusKey="hagicode:v1", statusText=started)
for command in commands:
    kind = command["type"]
    if kind == "set_ask_dialog" and not has_ask_dialog:
        send("response", command=kind, success=False, error="Unknown command")
        continue
    state = {"sessionId": "newer", **({} if has_ask_dialog else {"isSettled": True})}
    send("response", id=command["id"], command=kind, success=True, data=state if kind == "get_state" else {})
    if kind == "prompt":
        play(command["message"], command["id"])
