"""How Copilot's turns end, beyond the conformance suite."""

import json

import attrs
import pytest

from hagicode import Notice, TextDelta, TextDiscarded, ToolCall, TurnFailed
from hagicode_testing import Say

PROVIDER = "copilot"
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

FRAGMENT = "It is safe to"


def outcome(events):
    result = events[-1].result
    return result.status, result.stop_reason, result.text


def touch(agent, **more):
    return attrs.evolve(agent.shell("touch made"), say="Touching.", **more)


def add_prompt_hook(agent, command):
    hooks = {"userPromptSubmitted": [{"type": "command", "bash": f"grep -q quokka || exit 0; {command}"}]}
    (agent.home / ".copilot/hooks").mkdir(parents=True)
    (agent.home / ".copilot/hooks/own.json").write_text(json.dumps({"version": 1, "hooks": hooks}))


async def test_a_break_after_a_tool_call(agent, of):
    prompt = agent.script("Do it.", touch(agent), Say("Whole.", first=Say(FRAGMENT, cut="overload")))
    events = await agent.events(prompt, permissions="allow")
    assert (outcome(events), of(TextDiscarded, events)) == (("completed", "end", "Whole."), [TextDiscarded(FRAGMENT)])


async def test_a_break_while_the_model_goes_on(agent):
    rest = Say(" second half.", first=Say(" sec", cut="overload"))
    events = await agent.events(agent.script("Say both.", Say("First half,", finish="length"), rest))
    assert outcome(events) == ("completed", "end", "First half, second half.")


async def test_a_stream_that_always_breaks(agent, of):
    events = await agent.events(agent.script("Is it safe?", Say(FRAGMENT, cut="drop")))
    assert (outcome(events), of(TextDiscarded, events)) == (("failed", None, FRAGMENT), [TextDiscarded(FRAGMENT)] * 5)


async def test_a_tool_call_at_the_token_limit(agent):
    prompt = agent.script("Do it.", touch(agent, finish="length"), Say("Done."))
    assert outcome(await agent.events(prompt, permissions="allow")) == ("completed", "end", "Done.")


async def test_a_subagent_that_is_cut_off_does_not_fail_the_turn(agent):
    task = agent.script("Do the side job.", *[Say(FRAGMENT, finish="length")] * 9)
    prompt = agent.script("Delegate.", agent.subagent(task), Say("It failed."))
    assert outcome(await agent.events(prompt, permissions="allow")) == ("completed", "end", "It failed.")


async def test_a_subagents_broken_stream_is_discarded(agent, of):
    task = agent.script("Do the side job.", touch(agent), Say("Whole.", first=Say(FRAGMENT, cut="overload")))
    events = await agent.events(agent.script("Delegate.", agent.subagent(task), Say("Done.")), permissions="allow")
    assert of(TextDiscarded, events) == [TextDiscarded(FRAGMENT, parent_id=of(ToolCall, events)[0].id)]
    assert outcome(events) == ("completed", "end", "Done.")


@pytest.mark.parametrize(("finish", "reason"), [("length", "token_limit"), ("filter", "refusal")])
async def test_endings_of_the_responses_api(agent, finish, reason):
    prompt = agent.script("Is it safe?", *[Say(FRAGMENT, finish=finish)] * 9)
    assert outcome(await agent.events(prompt, model="gpt-6-sol", wire_api="responses"))[:2] == ("failed", reason)


async def test_a_hook_blocks_the_prompt(agent):
    add_prompt_hook(agent, """echo '{"decision": "block", "reason": "No secrets"}'""")
    async with agent.session(trust_project=True) as session:
        with pytest.raises(TurnFailed, match=r"A hook blocked the prompt: No secrets\. Change the prompt") as failure:
            await session.run("The word is quokka.")
        assert (await session.run(agent.script("Now this.", Say("Fine.")))).stop_reason == "end"
    assert (failure.value.result.stop_reason, failure.value.result.text) == ("blocked", "")


async def test_a_hook_answers_the_prompt(agent):
    add_prompt_hook(agent, """echo '{"handled": true, "responseContent": "A marsupial."}'""")
    assert outcome(await agent.events("What is a quokka?", trust_project=True)) == ("completed", "end", "A marsupial.")


@pytest.mark.parametrize("when", ["next_turn", "mid_turn"])
async def test_a_summary_is_no_speech(agent, of, when):
    steps = [attrs.evolve(agent.shell("true"), tokens=990_000)] * (when == "mid_turn")
    agent.script("summary", Say("In short."))
    async with agent.session(permissions="allow") as session:
        await session.run(agent.script("Hello.", Say("Hi.")))
        await session.run(agent.script("Fill it.", Say("Full.", tokens=990_000 if when == "next_turn" else 11)))
        events = await agent.events(agent.script("And then?", *steps, Say("The answer.", delay=1)), session)
        # The summary is made beside the answer, and is applied at the next model call.
        later = await agent.events(agent.script("And now?", Say("The last.")), session)
    assert [outcome(events), outcome(later)] == [("completed", "end", "The answer."), ("completed", "end", "The last.")]
    assert "".join(delta.text for delta in of(TextDelta, events + later)) == "The answer.The last."
    assert [notice.kind for notice in of(Notice, events + later)] == ["compaction"]


async def test_a_detached_command_that_ends_during_the_answer_does_not_replace_it(agent, of):
    serve = agent.shell("until [ -e go ]; do sleep 0.1; done")
    serve = attrs.evolve(serve, input={**serve.input, "mode": "async", "detach": True})
    steps = [agent.shell("(sleep 1; touch go) >/dev/null 2>&1 &"), Say("The answer.", delay=4), *[Say("stray")] * 2]
    async with agent.session(permissions="allow") as session:
        await session.run(agent.script("Serve.", serve, Say("Serving.")))
        events = await agent.events(agent.script("And next?", *steps), session)
    assert [call.name for call in of(ToolCall, events)] == ["bash", "read_bash"]
    assert "".join(delta.text for delta in of(TextDelta, events)) == "The answer."
    assert outcome(events) == ("completed", "end", "The answer.")
