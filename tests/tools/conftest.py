import json
import sys
from pathlib import Path

import attrs
import pytest

from hagicode import TextDelta
from hagicode.plugin import HOST_SERVER, Command, Driver, End, Provider, hookimpl


class StandInDriver(Driver):
    async def prompt(self, prompt):
        self.wire.send({"text": prompt.text, "schema": prompt.schema})


class StandIn:
    def __init__(self, capabilities):
        self.capabilities = capabilities

    @hookimpl
    def describe_provider(self):
        return Provider(
            name="stand-in", executables=[sys.executable], capabilities=self.capabilities, driver=StandInDriver
        )

    @hookimpl
    def build_command(self, options):
        server = options.mcp_servers.get(HOST_SERVER)
        script = str(Path(__file__).with_name("stand_in_cli.py"))
        return Command(["-S", script], {"SERVER": json.dumps(server and attrs.asdict(server))})

    @hookimpl
    def map_event(self, frame):
        if isinstance(frame["answer"], dict):
            return [End(output=frame["answer"])]
        return [TextDelta(frame["answer"]), End()]


@pytest.fixture
def stand_in(tmp_path):
    """Keywords for a session of the stand-in provider, which gives `answers` in turn."""

    def options(*answers, capabilities=("tools",)):
        return {"plugins": [StandIn(capabilities)], "cwd": tmp_path, "env": {"ANSWERS": json.dumps(answers)}}

    return options
