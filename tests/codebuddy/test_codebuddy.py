"""What is particular to CodeBuddy Code."""

import pytest

from hagicode import InvalidOption, TurnFailed
from hagicode_testing import Call, Recall, Say

PROVIDER = "codebuddy"


def test_a_system_prompt_too_long_for_a_command_line(stand_in):
    with pytest.raises(InvalidOption, match="too long"):
        stand_in.run(system_prompt="x" * 3_000_000)


@pytest.mark.anyio
async def test_a_key_and_an_effort(agent):
    result = await agent.run("Hello.", auth_token="a-key-of-my-own", env={"CODEBUDDY_API_KEY": None}, effort="low")
    assert result.text == "pong"
    assert not agent.is_real or "a-key-of-my-own" in agent.model.requests[-1].headers["authorization"]


@pytest.mark.parametrize("id", ["../other", "-first", "two words", "x" * 201])
def test_an_id_that_it_cannot_store(stand_in, id):
    with pytest.raises(InvalidOption, match="`session_id`"):
        stand_in.run(session_id=id)


@pytest.mark.anyio
async def test_an_id_in_use_is_refused_and_its_conversation_kept(agent):
    async with agent.session(session_id="job:4_2") as unused:
        assert unused.id == "job:4_2"
    await agent.run(agent.script("Keep word-17.", Say("Kept.")), session_id="job:4_2")
    with pytest.raises(InvalidOption, match="`resume`"):
        await agent.run("Never sent.", session_id="job:4_2")
    assert (await agent.run(agent.script("Which?", Recall(r"word-\d+")), resume="job:4_2")).text == "word-17"


@pytest.mark.anyio
async def test_without_a_key(agent):
    with pytest.raises(TurnFailed, match=r"^auth"):
        await agent.run("Hello.", env={"CODEBUDDY_API_KEY": None})


@pytest.mark.anyio
async def test_a_subagents_words_are_not_the_answer(agent):
    task = {
        "description": "Look",
        "prompt": agent.script("Look around.", Say("Inner words.")),
        "subagent_type": "general-purpose",
    }
    events = await agent.events(
        agent.script("Delegate.", Call("Agent", task), Say("Outer words.")), permissions="allow"
    )
    assert "".join(e.text for e in events if e.type == "text.delta" and not e.parent_id) == "Outer words."
