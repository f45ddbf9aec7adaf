"""The provider for stand_in.py, on the public contract."""

import json
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path

import attrs

import hagicode
from hagicode.plugin import (
    Alarm,
    Catalog,
    Command,
    Driver,
    End,
    Failure,
    Provider,
    Reply,
    Send,
    Withdraw,
    hookimpl,
    option,
)

CLI = str(Path(__file__).with_name("stand_in.py"))


@attrs.frozen(kw_only=True)
class StandInOptions(hagicode.Options):
    provider = "stand-in"
    token: str | None = attrs.field(default=None, repr=False, metadata=option("A key.", secret=True))


class StandInDriver(Driver):
    async def open(self):
        await self.wire.call({"type": "hello", "id": "hello", "resume": self.options.resume})

    async def prompt(self, prompt):
        self.wire.send({"type": "prompt", "text": prompt.text})

    async def interrupt(self):
        self.wire.send({"type": "interrupt"})

    async def steer(self, prompt):
        self.wire.send({"type": "steer", "value": prompt.text})


CATALOG = ("sessions", "history", "fork", "models", "export")


class StandInCatalog(Catalog):
    """The stand-in keeps each conversation's prompts in its folder."""

    async def sessions(self, folder):
        store = self.store(self.options.workdir)
        paths = [store.root / name for name in store.find("**/conversation-*")]
        return [
            hagicode.SessionInfo(
                path.name,
                json.loads(path.read_text())[0],
                str(path.parent),
                datetime.fromtimestamp(path.stat().st_mtime, UTC),
            )
            for path in paths
        ]

    async def history(self, id):
        prompts = json.loads((await self.export(id))["prompts"])
        call = hagicode.ToolCall("cut-off", "tool", "execute", {"command": "ls"})
        return [event for prompt in prompts for event in (hagicode.UserMessage(prompt), call)]

    async def models(self):
        driver = await self.cli.connect(StandInDriver)
        printed = await self.cli.run(lambda scratch: [CLI, "--version"])
        return [hagicode.ModelInfo(name) for name in (driver.wire.scratch.name, printed.stdout.strip())]

    async def export(self, id):
        try:
            return {"prompts": self.store(self.options.workdir).read(id)}
        except FileNotFoundError:
            raise Failure("session_not_found", id) from None

    async def restore(self, files):
        json.loads(files["prompts"])
        self.store(self.options.workdir).create({(id := f"conversation-{uuid.uuid4()}"): files["prompts"]})
        return id


@hookimpl
def describe_provider():
    return Provider(
        name="stand-in",
        aliases=["double"],
        executables=[sys.executable],
        version_args=[CLI, "--version"],
        options=StandInOptions,
        capabilities={
            "model",
            "system_prompt",
            "resume",
            "permissions",
            "questions",
            "steer",
            "images",
            "tools",
            *CATALOG,
        },
        settings_paths=[".stand-in"],
        project_code={".stand-in/settings": '"hooks"', ".stand-in/plugins/*": ""},
        driver=StandInDriver,
        catalog=StandInCatalog,
    )


@hookimpl
def build_command(options, scratch):
    return Command(["-S", CLI, *options.extra_args], {"SCRATCH": str(scratch)}, {"private": "x"})


@hookimpl
def map_event(frame, state):
    match frame:
        case {"type": "text", "text": str(text)}:
            yield hagicode.TextDelta(text, parent_id=frame.get("parent"))
        case {"type": "ready"}:
            yield hagicode.SessionStarted(frame["session"], frame["resumed"])
            yield Reply(frame["id"])
        case {"type": "call"}:
            yield hagicode.ToolCall(frame["id"], "tool", input=frame.get("input", {}))
        case {"type": "result"}:
            yield hagicode.ToolResult(frame["id"], frame["output"])
        case {"type": "permission"}:
            given = (frame["kind"], frame.get("input", {}), tuple(frame["paths"]))
            yield hagicode.PermissionRequest(frame["id"], None, "tool", *given, **frame.get("fields", {}))
        case {"type": "question"}:
            choices = (hagicode.Choice("A"), hagicode.Choice("B"))
            yield hagicode.QuestionRequest(frame["id"], (hagicode.Question("Which?", "", choices, frame["multi"]),))
        case {"type": "withdraw"}:
            yield Withdraw(frame["id"])
        case {"type": "retry"}:
            yield hagicode.Notice("retry", frame.get("message", "again"), status=frame["status"])
        case {"type": "usage"}:
            yield hagicode.Usage(output_tokens=frame["tokens"])
        case {"type": "alarm"}:
            yield Alarm("alarm", frame["seconds"], {"type": "text", "text": "ring"})
        case {"type": "echo"}:
            yield from (Send({"type": "steer", "value": value}) for value in frame["values"])
        case {"type": "bug"}:
            raise KeyError("oops")
        case {"type": "end"}:
            error = hagicode.TurnError(frame["error"], frame.get("message", "failed")) if "error" in frame else None
            yield End(error, cancelled=frame.get("cancelled", False), retire=frame.get("retire", False))
        case _:
            yield hagicode.Unrecognized(frame)


@hookimpl
def handle_question(request, answer):
    value = getattr(answer, "message", True) if isinstance(answer, hagicode.Allow | hagicode.Deny) else answer
    return [{"type": "answer", "value": value}]
