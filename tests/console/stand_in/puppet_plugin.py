import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import attrs
from attrs import field

import hagicode
from hagicode.plugin import Command, Driver, End, Install, Provider, Reply, hookimpl, option

CLI = ["-I", "-S", str(Path(__file__).with_name("puppet_cli.py"))]
seen = []
changes = {}


@attrs.frozen(kw_only=True)
class PuppetOptions(hagicode.Options):
    provider = "puppet"

    loud: bool = field(default=False, metadata=option("Speak up."))
    turns: int | None = field(default=3, metadata=option("How many turns."))
    mood: Literal["calm", "wild"] = field(default="calm", metadata=option("The mood."))
    folders: Sequence[str] = field(default=(), metadata=option("More folders."))
    api_key: str | None = field(default=None, repr=False, metadata=option("The key.", secret=True))


class PuppetDriver(Driver):
    async def open(self):
        await self.wire.call({"id": 1})
        self.wire.emit(hagicode.SessionStarted(self.options.resume or "s-1", bool(self.options.resume)))

    async def prompt(self, prompt):
        self.wire.send({"prompt": prompt.text})

    async def steer(self, prompt):
        Path("steered").write_text(prompt.text)


@hookimpl
def describe_provider():
    provider = Provider(
        name="puppet",
        executables=[sys.executable],
        version_args=[*CLI, "--version"],
        options=PuppetOptions,
        capabilities={"model", "resume", "permissions", "questions", "native_output", "mcp_servers"},
        limits={"session_id": "The puppet picks its own ids."},
        caveat="Only a stand-in.",
        install=Install("manual", ["ask its maker"], "1.0.0"),
        driver=PuppetDriver,
    )
    if "PUPPET_STEERS" in os.environ:
        provider = attrs.evolve(provider, capabilities={*provider.capabilities, "steer"})
    return attrs.evolve(provider, **changes)


@hookimpl
def build_command(options):
    seen.append(options)
    return Command([*CLI, *options.extra_args])


@hookimpl
def map_event(frame):
    match frame:
        case {"event": event}:
            return [hagicode.event_from_json(json.dumps(event))]
        case {"reply": id}:
            return [Reply(id)]
        case {"usage": usage}:
            return [hagicode.Usage(**usage)]
        case {"fail": kind}:
            return [End(hagicode.TurnError(kind, "It went wrong"))]
    return [hagicode.Usage(input_tokens=1200, output_tokens=7, cost=0.5), End()]


@hookimpl
def handle_question(answer):
    if isinstance(answer, hagicode.Deny) and "says" in answer.message:
        return [{"answer": answer.message}]
    return [{"answer": answer if isinstance(answer, dict | None) else type(answer).__name__}]
