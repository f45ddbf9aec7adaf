"""Recordings that users made with the first release must still play. Never record the files in stored/ anew."""

import contextlib
import json
import uuid
from pathlib import Path

import pytest

import hagicode
from hagicode.plugin import hookimpl
from hagicode_testing import Agent, ScriptedModel

STORED = sorted(Path(__file__).with_name("stored").glob("*/*.jsonl"))
pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


async def text(agent):
    assert (await agent.run("Greet me, please.")).text == "One two two 你好 🎉 finale."


async def resume(agent):
    first = await agent.run(f"Keep this in mind: secret={(secret := uuid.uuid4())}")
    assert (await agent.run("What did I tell you?", resume=first.session_id)).text == str(secret)


async def tool_result(agent, prompt, **options):
    events = await agent.events(prompt, **options)
    assert events[-1].result.status == "completed"
    (result,) = [event for event in events if isinstance(event, hagicode.ToolResult)]
    return result


async def shell_allowed(agent):
    assert "out-42" in (await tool_result(agent, "Make the file.", on_permission=lambda request: True)).output


async def shell_denied_without_a_handler(agent):
    assert (await tool_result(agent, "Make the file.")).is_error


async def permissions_allow(agent):
    assert "out-42" in (await tool_result(agent, "Make the file.", permissions="allow")).output


async def mcp_server(agent):
    options = {"mcp_servers": {"demo": agent.echo_server()}, "permissions": "allow"}
    if agent.name == "gemini":
        options["trust_project"] = True
    assert "echoed-marco" in (await tool_result(agent, "Use the server.", **options)).output


async def host_tool(agent):
    def echo(text: str) -> str:
        """Repeats the text."""
        return f"echoed-{text}"

    trust = {"trust_project": True} if agent.can("trust_project") else {}
    assert (
        "echoed-marco"
        in (await tool_result(agent, "Use my tool.", tools=[echo], plugins=[Server(agent)], **trust)).output
    )


class Server:
    """Stands in for the one that serves host tools, as in the conformance suite."""

    def __init__(self, agent):
        self.server = agent.echo_server()

    @hookimpl(tryfirst=True)
    def serve_tools(self):
        return contextlib.nullcontext(self.server)


async def chosen_id(agent):
    chosen, secret = f"ses_{uuid.uuid4()}", uuid.uuid4()
    assert (await agent.run(f"Keep this in mind: secret={secret}", session_id=chosen)).session_id == chosen
    assert (await agent.run("What did I tell you?", resume=chosen)).text == str(secret)


async def attached_subagent_cannot_act_unasked(agent):
    (replay,) = agent.options()["plugins"]
    url = replay.serve(agent.project, agent.home)
    result = await hagicode.run(
        "opencode", "Delegate.", base_url=url, password="a-password", cwd=agent.project, plugins=[replay]
    )
    assert result.status == "completed"


@pytest.mark.parametrize("transcript", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
async def test_it_still_plays(transcript, model, tmp_path):
    provider = json.loads(transcript.read_text().partition("\n")[0])["provider"]
    agent = Agent(provider, tmp_path, model, command=None, is_real=False, plugins=())
    with agent.replaying(transcript):
        await globals()[transcript.stem](agent)
