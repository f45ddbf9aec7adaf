"""How dcode's turns end, beyond the common scenarios."""

import pytest

from hagicode_testing import Call, Say

PROVIDER = "deepagents"


@pytest.mark.anyio
@pytest.mark.parametrize("model", ["anthropic:claude-opus-5", "google_genai:gemini-3.1-pro-preview"])
async def test_the_default_models_of_its_other_apis(agent, model):
    env = {"ANTHROPIC_API_KEY": "not-a-key", "GOOGLE_API_KEY": "not-a-key"}
    env |= {"ANTHROPIC_BASE_URL": agent.model.url, "GOOGLE_GEMINI_BASE_URL": agent.model.url}
    async with agent.session(model=model, env=env, permissions="allow") as session:
        turns = []
        for finish in ("length", "filter", None):
            prompt = agent.script(f"End by {finish}.", agent.shell("true"), Say("So", finish=finish))
            turns.append(await agent.events(prompt, session))
    assert [events[-1].result.stop_reason for events in turns] == ["token_limit", "refusal", "end"]


@pytest.mark.anyio
async def test_a_cut_off_subagent_and_a_compaction_leave_the_answer_whole(agent):
    inner = agent.script("Look around.", Say("Inner", finish="length"))
    task = Call("task", {"description": inner, "subagent_type": "general-purpose"}, tokens=990_000)
    agent.script("Context Extraction Assistant", Say("A summary."))
    async with agent.session(permissions="allow") as session:
        for number in range(4):
            await session.run(f"Chat {number}.")
        events = await agent.events(agent.script("Fill it up.", task, Say("The answer.")), session)
    assert "".join(event.text for event in events if event.type == "text.delta") == "The answer."
    assert events[-1].result.stop_reason == "end"
    assert not agent.is_real or "A summary." in agent.model.requests[-1].text


@pytest.mark.anyio
async def test_its_limit_of_steps(agent):
    prompt = agent.script("Go on and on.", *[Call("ls", {"path": str(agent.project)})] * 30)
    result = (await agent.events(prompt, extra_args=["--recursion-limit", "30"]))[-1].result
    assert (result.status, result.stop_reason) == ("failed", "turn_limit")


@pytest.mark.parametrize("content", [None, b"Not a database."])
def test_without_its_database_the_stop_reason_is_not_known(stand_in, tmp_path, content):
    database = tmp_path / ".deepagents/.state/sessions.db"
    database.parent.mkdir(parents=True)
    if content:
        database.write_bytes(content)
    stand_in.play()
    result = stand_in.run(env={"HOME": str(tmp_path)})
    assert (result.text, result.stop_reason, database.exists()) == ("Hello.", None, bool(content))
