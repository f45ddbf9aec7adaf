"""A stand-in agent. `CALL name {...}` in the prompt calls a host tool; otherwise it gives its next prepared answer."""

import json
import os
import subprocess
import sys


def rpc(server, method, params):
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())["result"]


def use_tools(prompt, entry):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([entry["command"], *entry["args"]], env=entry["env"], **pipes) as server:
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "x", "version": "1"}}
        rpc(server, "initialize", hello)
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin, flush=True)
        if prompt == "LIST":
            return rpc(server, "tools/list", {})["tools"]
        _, name, arguments = prompt.split(" ", 2)
        result = rpc(server, "tools/call", {"name": name, "arguments": json.loads(arguments)})
        return [result["content"][0]["text"], result.get("isError", False)]


answers, entry = json.loads(os.environ.get("ANSWERS", "[]")), json.loads(os.environ["SERVER"])
for frame in map(json.loads, sys.stdin):
    with open("prompts.jsonl", "a") as log:
        print(json.dumps(frame), file=log)
    if frame["text"] == "WHERE":
        answer = json.dumps(entry)
    else:
        answer = json.dumps(use_tools(frame["text"], entry)) if entry else answers.pop(0)
    print(json.dumps({"answer": answer}), flush=True)
