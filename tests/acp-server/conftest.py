"""The protocol's official Python client, at the other end of `hagicode acp`."""

import contextlib
import json
import sys
from pathlib import Path

import acp
import anyio
import pytest

PROGRAM = str(Path(sys.executable).with_name("hagicode"))


class Editor:
    """`choices` are its answers to permission requests, in order. With none left, it never answers."""

    def __init__(self):
        self.updates, self.asked, self.choices = [], [], []
        self.form = {"action": "decline"}

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call)
        if not self.choices:
            await anyio.sleep_forever()
        return {"outcome": {"outcome": "selected", "optionId": self.choices.pop(0)}}

    async def create_elicitation(self, message, **_):
        self.asked.append(message)
        return self.form

    def said(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.updates if update.session_update == kind)

    @contextlib.asynccontextmanager
    async def connect(self, words, env):
        how = {"env": env, "transport_kwargs": {"stderr": None}}
        async with acp.spawn_agent_process(self, PROGRAM, "acp", *words, **how) as (agent, self.process):
            forms = acp.schema.ClientCapabilities.model_validate({"elicitation": {"form": {}}})
            self.hello = await agent.initialize(protocol_version=1, client_capabilities=forms)
            yield agent


@pytest.fixture
def editor():
    return Editor()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def program():
    return PROGRAM


@pytest.fixture
def words(agent):
    """What follows `hagicode acp` for a real CLI on the scripted model."""
    settings = (f"-o{name}={json.dumps(value)}" for name, value in agent.offline.options.items())
    return [agent.name, f"--executable={agent.executable}", *settings]
