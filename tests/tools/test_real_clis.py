"""The same caller code on every installed provider that can run offline."""

import dataclasses

import pytest

import hagicode
from hagicode.plugin import HOST_SERVER
from hagicode_testing import Call, Say

SMOKE = ("claude-code", "codex")
PROVIDERS = [
    pytest.param(provider.name, marks=[pytest.mark.smoke] * (provider.name in SMOKE))
    for provider in hagicode.providers()
    if provider.offline and provider.install and not provider.caveat
]
pytestmark = [pytest.mark.anyio, pytest.mark.real, pytest.mark.parametrize("agent", PROVIDERS, indirect=True)]


@dataclasses.dataclass
class Verdict:
    total: int


def host_call(agent, name, input):
    return Call(name, input) if agent.can("native_tools") else agent.mcp(HOST_SERVER, name, input)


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


async def test_a_typed_result_at_the_first_attempt(agent):
    is_a_tool_call = agent.name == "claude-code"
    steps = [Call("StructuredOutput", {"total": 42}), Say("Done.")] if is_a_tool_call else [Say('{"total": 42}')]
    assert (await agent.run(agent.script("Sum it up.", *steps), output=Verdict)).output == Verdict(42)
