"""The same caller code on every installed provider that can run offline."""

import dataclasses
import datetime

import anyio
import pytest

import hagicode
from hagicode.plugin import HOST_SERVER
from hagicode_testing import Agent, Call, Say, ScriptedModel

SMOKE = ("claude-code", "codex")
PROVIDERS = [
    pytest.param(provider.name, marks=[pytest.mark.smoke] * (provider.name in SMOKE))
    for provider in hagicode.providers()
    if provider.offline and provider.install and provider.name != "qodercli"  # It needs a login.
]
pytestmark = [pytest.mark.anyio, pytest.mark.real]
on_every_cli = pytest.mark.parametrize("agent", PROVIDERS, indirect=True)


@dataclasses.dataclass
class Verdict:
    total: int


def host_call(agent, name, input):
    return Call(name, input) if agent.can("native_tools") else agent.mcp(HOST_SERVER, name, input)


@on_every_cli
async def test_a_python_tool(agent, caplog):
    calls = []

    def add(a: int, b: int) -> dict:
        """Adds two numbers."""
        calls.append((a, b))
        return {"sum": a + b}

    async def explode() -> str:
        """Always fails."""
        raise RuntimeError("kaboom")

    if not agent.can("tools"):
        with pytest.raises(hagicode.Unsupported):
            await agent.run("Add them.", tools=[add])
        return
    steps = [host_call(agent, "add", {"a": 40, "b": 2}), host_call(agent, "explode", {}), Say("Finished.")]
    # Gemini starts MCP servers only in a trusted folder.
    trust = {"trust_project": True} if agent.can("trust_project") else {}
    events = await agent.events(agent.script("Add them.", *steps), tools=[add, explode], **trust)

    added, exploded = [event for event in events if isinstance(event, hagicode.ToolResult)]
    assert calls == [(40, 2)] and "42" in added.output and not added.is_error
    assert "kaboom" in exploded.output and "kaboom" in caplog.text
    assert events[-1].result.text == "Finished."


@pytest.mark.timeout(600)
async def test_a_python_tool_may_take_longer_than_the_clis_own_limits(tmp_path):
    """Several give an MCP tool 60 s. The CLIs start one by one, and then wait side by side."""
    names = [(provider.values[0], None) for provider in PROVIDERS] + [("opencode", "opencode1")]
    outputs = {}

    async def run(name, command, task_status):
        async def dawdle() -> str:
            """Takes its time."""
            task_status.started()
            await anyio.sleep(70)
            return "worth the wait"

        agent = Agent(name, tmp_path / (command or name), model, command=command, is_real=True, plugins=())
        prompt = agent.script(f"Wait on {command or name}.", host_call(agent, "dawdle", {}), Say("Finished."))
        trust = {"trust_project": True} if agent.can("trust_project") else {}
        events = await agent.events(prompt, tools=[dawdle], **trust)
        outputs[command or name] = "".join(event.output for event in events if isinstance(event, hagicode.ToolResult))

    with ScriptedModel() as model:
        async with anyio.create_task_group() as tasks:
            for name, command in names:
                await tasks.start(run, name, command)
    assert len(outputs) == len(names)
    assert {name: output for name, output in outputs.items() if "worth the wait" not in output} == {}


@on_every_cli
async def test_a_typed_result_is_repaired_once_and_then_refused(agent):
    async with agent.session() as session:
        agent.script("Your last answer cannot be used", *[Say('{"total": 42}')] * 2)  # Claude Code asks twice.
        result = await session.run(agent.script("Sum it up.", Say("Forty-two.")), output=Verdict)
        assert result.output == Verdict(42)
        assert any(
            "total" in str(request.body) for request in agent.model.requests if "cannot be used" not in request.text
        )

        agent.script("Your last answer cannot be used", Say('{"total": "many"}'))
        with pytest.raises(hagicode.TurnFailed, match="invalid_output"):
            await session.run(agent.script("Once more.", Say("Many.")), output=Verdict)
        assert (await session.run(agent.script("Now in words.", Say("Plain.")))).text == "Plain."


@on_every_cli
async def test_a_typed_result_at_the_first_attempt(agent):
    is_a_tool_call = agent.name == "claude-code"
    steps = [Call("StructuredOutput", {"total": 42}), Say("Done.")] if is_a_tool_call else [Say('{"total": 42}')]
    assert (await agent.run(agent.script("Sum it up.", *steps), output=Verdict)).output == Verdict(42)


@pytest.mark.parametrize("agent", ["claude-code"], indirect=True)
async def test_claude_code_takes_newer_schemas_and_outlives_a_refused_one(agent):
    async with agent.session() as session:
        with pytest.raises(hagicode.TurnFailed):
            await session.run("Hello.", output={"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}})
        assert (await session.run(agent.script("In words.", Say("Plain.")))).text == "Plain."
        prompt = agent.script("Pair them.", Call("StructuredOutput", {"value": [1, "2026-01-02"]}), Say("Done."))
        assert (await session.run(prompt, output=tuple[int, datetime.date])).output == (1, datetime.date(2026, 1, 2))


@pytest.mark.parametrize("agent", ["claude-code"], indirect=True)
async def test_a_server_with_a_name_like_the_hosts_is_not_approved(agent):
    def unused(): ...

    prompt = agent.script("Echo.", Call("mcp__hagicode__docs__echo", {"text": "x"}), Say("Done."))
    events = await agent.events(prompt, tools=[unused], mcp_servers={"hagicode: docs": agent.echo_server()})
    assert [event.outcome for event in events if isinstance(event, hagicode.RequestResolved)] == ["denied"]
