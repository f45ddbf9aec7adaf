"""The provider for scribe_cli.py."""

import os
import sys
from pathlib import Path

import hagicode
from hagicode.plugin import Command, Driver, End, Provider, hookimpl

CAPABILITIES = {"model", "permissions", "questions", "trust_project", "live_usage", "live_cost"}


class ScribeDriver(Driver):
    async def open(self):
        pass

    async def prompt(self, prompt):
        self.wire.send({"prompt": prompt.text})

    async def interrupt(self):
        self.wire.send({})


@hookimpl
def describe_provider():
    return Provider(
        name="scribe",
        aliases=["clerk"],
        executables=[sys.executable],
        capabilities=CAPABILITIES - set(os.environ.get("SCRIBE_LACKS", "").split()),
        driver=ScribeDriver,
    )


@hookimpl
def build_command(options):
    return Command(
        ["-S", str(Path(__file__).with_name("scribe_cli.py")), options.model or "", str(options.trust_project)]
    )


@hookimpl
def map_event(frame, state):
    match frame["type"]:
        case "session":
            yield hagicode.SessionStarted(frame["id"])
        case "text":
            yield hagicode.TextDelta(frame["text"])
        case "permission":
            yield hagicode.PermissionRequest(frame["id"], None, "shell", "execute", frame["input"])
        case "warning":
            yield hagicode.Notice("warning", frame["text"])
        case "edit":
            yield hagicode.PermissionRequest(frame["id"], None, "edit", "edit", {}, paths=(frame["input"]["path"],))
        case "question":
            yield hagicode.QuestionRequest(frame["id"], (hagicode.Question("Which?"),))
        case "usage":
            yield hagicode.Usage(input_tokens=1200, output_tokens=34, cost=0.25)
        case "end":
            yield End()


@hookimpl
def handle_question(request, answer):
    is_permission = isinstance(request, hagicode.PermissionRequest)
    return [{"id": request.id, "answer": isinstance(answer, hagicode.Allow) if is_permission else answer}]
