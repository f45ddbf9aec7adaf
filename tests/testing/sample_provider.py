"""A provider whose CLI asks the scripted model. The variable FLAW breaks it in one way."""

import os
import sys

from hagicode import TextDelta, Unrecognized
from hagicode.plugin import Command, End, Offline, Provider, as_str, hookimpl
from hagicode_testing.conformance import Conformance

FLAW = os.environ.get("FLAW")
CLI = """
import http.client, json, os, sys
model = http.client.HTTPConnection(os.environ["MODEL"])
prompt = sys.stdin.buffer.read().decode()
model.request("POST", "/chat/completions", json.dumps({"messages": [{"role": "user", "content": prompt}]}))
reply = model.getresponse()
if reply.status == 200:
    print(json.dumps({"text": json.load(reply)["choices"][0]["message"]["content"]}))
print(json.dumps({"status": reply.status}))
"""


class Sample:
    @hookimpl
    def describe_provider(self):
        return Provider(
            name="sample",
            executables=[sys.executable],
            capabilities={"boasts": {"model"}, "overconfident": {"stop_reason"}}.get(FLAW, set()),
            offline=lambda url, home: Offline(env={"MODEL": url.removeprefix("http://")}),
        )

    @hookimpl
    def build_command(self):
        return Command(["-S", "-c", CLI + ("#" if FLAW == "drifts" else "")])

    @hookimpl
    def map_event(self, frame):
        from hagicode import TurnError

        if "text" in frame:
            text = frame["text"] + "" if FLAW == "trusting" else as_str(frame["text"])
            return [TextDelta(frame["text"] if FLAW == "mistyped" else text)] * (2 if FLAW == "stutters" else 1)
        if "status" in frame:
            succeeded = frame["status"] == 200 or FLAW == "optimistic"
            return [End(None if succeeded else TurnError("auth" if frame["status"] == 401 else "model", "refused"))]
        return [] if FLAW == "drops" else [Unrecognized(frame)]


class TestSample(Conformance):
    provider = "sample"
    plugins = [Sample()]
