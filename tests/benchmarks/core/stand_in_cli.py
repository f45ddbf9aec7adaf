"""Speaks just enough of Claude Code's protocol, or of ACP, to put a host under load.

The prompt is `flood N` (N five-character deltas at once) or `bigline N` (one tool result of N MiB).
"""

import json
import sys
import threading

SESSION = "dea554a0-d1c1-463d-9277-6eecacae9bdb"
lock, stop = threading.Lock(), threading.Event()


def send(*frames, times=1):
    data = b"".join(json.dumps(frame, separators=(",", ":")).encode() + b"\n" for frame in frames) * times
    with lock:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def load(prompt, delta, big):
    what, count = prompt.split()
    if what == "bigline":
        return send(*big("x" * (int(count) << 20)))
    for done in range(0, int(count), 100):
        if not stop.is_set():
            send(delta, times=min(100, int(count) - done))


def claude_turn(frame):
    common = {"session_id": SESSION, "parent_tool_use_id": None, "uuid": SESSION}
    event = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "abcde"}}
    delta = {"type": "stream_event", "event": event, **common, "api_message_id": "msg_91e0eea36c8940f58ef1"}

    def big(text):
        call = {"type": "tool_use", "id": "t", "name": "Read", "input": {}}
        result = {"type": "tool_result", "tool_use_id": "t", "content": text}
        return [
            {"type": "assistant", "message": {"model": "m", "content": [call]}, **common},
            {"type": "user", "message": {"content": [result]}, **common},
        ]

    send({"type": "system", "subtype": "init", **common})
    load(frame["message"]["content"], delta, big)
    times = {"duration_ms": 1, "duration_api_ms": 1, "num_turns": 1}
    send({"type": "result", "subtype": "success", "is_error": False, **times, **common})


def claude(frame):
    if frame["type"] == "user":
        return threading.Thread(target=claude_turn, args=(frame,)).start()
    if frame["request"]["subtype"] == "interrupt":
        stop.set()
    response = {"subtype": "success", "request_id": frame["request_id"], "response": {}}
    send({"type": "control_response", "response": response})


def acp_turn(frame):
    def update(**fields):
        return {"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": SESSION, "update": fields}}

    def big(text):
        content = [{"type": "content", "content": {"type": "text", "text": text}}]
        return [
            update(sessionUpdate="tool_call", toolCallId="t", title="Read", kind="read", rawInput={"path": "a"}),
            update(sessionUpdate="tool_call_update", toolCallId="t", status="completed", content=content),
        ]

    delta = update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": "abcde"})
    load(frame["params"]["prompt"][0]["text"], delta, big)
    send({"jsonrpc": "2.0", "id": frame["id"], "result": {"stopReason": "cancelled" if stop.is_set() else "end_turn"}})


def acp(frame):
    if frame["method"] == "session/prompt":
        threading.Thread(target=acp_turn, args=(frame,)).start()
    elif frame["method"] == "session/cancel":
        stop.set()
    else:
        result = {"protocolVersion": 1} if frame["method"] == "initialize" else {"sessionId": SESSION}
        send({"jsonrpc": "2.0", "id": frame["id"], "result": result})


if {"-v", "--version"} & set(sys.argv):
    print("2.1.358 (stand-in)")
else:
    for line in sys.stdin:
        (claude if "stream-json" in sys.argv else acp)(json.loads(line))
