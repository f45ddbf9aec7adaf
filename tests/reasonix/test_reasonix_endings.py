"""Reasonix's warnings and status, and what they say of a reply."""

import pytest

from hagicode import Notice
from hagicode_testing import Call, Say

PROVIDER = "reasonix"
pytestmark = pytest.mark.anyio

FRAGMENT, WHOLE = "It is safe to", "It is safe to keep, NOT to delete."


def with_a_context_of(agent, tokens):
    config = agent.home / ".reasonix/config.toml"
    config.write_text(config.read_text().replace("200000", str(tokens)))


@pytest.mark.parametrize("language", ["zh_CN", "zh_TW"])
async def test_warnings_in_other_languages(agent, language):
    async with agent.session(env={"LANG": f"{language}.UTF-8"}) as session:
        for finish, reason in [("length", "token_limit"), ("filter", "refusal")]:
            events = await agent.events(agent.script(f"Try {finish}.", Say(FRAGMENT, finish=finish)), session)
            assert (events[-1].result.stop_reason, events[-1].result.text) == (reason, FRAGMENT)
            assert not next(event for event in events if isinstance(event, Notice)).message.isascii()


async def test_a_call_that_is_cut_off_does_not_fail_a_whole_answer(agent):
    call = Call("bash", {"command": "true"}, say="Let me see.", finish="length")
    result = await agent.run(agent.script("Go.", call, Say("Done.")), permissions="allow")
    assert (result.text, result.stop_reason) == ("Done.", "end")


async def test_a_stream_that_breaks_after_a_tool_call(agent):
    prompt = agent.script("May I?", agent.shell("true"), Say(WHOLE, first=Say(FRAGMENT, cut="drop")))
    assert (await agent.run(prompt, permissions="allow")).text == WHOLE


async def test_a_stream_that_always_breaks_fails(agent):
    assert (await agent.events(agent.script("May I?", Say(FRAGMENT, cut="drop"))))[-1].result.status == "failed"


async def test_a_subagent_that_is_cut_off_does_not_fail_its_parent(agent):
    task = {"prompt": agent.script("Help out.", Say(FRAGMENT, finish="length")), "description": "Helps"}
    call = Call("use_capability", {"action": "call", "capability_id": "tool:task", "arguments": task})
    result = await agent.run(agent.script("Delegate.", call, Say("Whole.")), permissions="allow")
    assert (result.text, result.stop_reason) == ("Whole.", "end")


@pytest.mark.real
async def test_a_long_answer_after_a_broken_stream(agent):
    """Reasonix's own copy of it is clipped."""
    long = ",".join(map(str, range(8000)))
    assert (await agent.run(agent.script("Count.", Say(long, first=Say("0,1,", cut="drop"))))).text == long
    assert (await agent.run(agent.script("Repeat.", Say("again ", repeat=4000)))).text == "again " * 4000


@pytest.mark.real
async def test_compaction_is_no_speech(agent):
    with_a_context_of(agent, 40_000)
    kinds = []
    async with agent.session() as session:
        for number in range(9):
            answer = Say("word " * 200, repeat=24, tokens=15_000) if number < 5 else Say("Short.", repeat=1)
            events = await agent.events(agent.script(f"Part {number}.", answer), session)
            assert events[-1].result.text == answer.text * answer.repeat
            kinds += [event.kind for event in events if isinstance(event, Notice)]
    assert "compaction" in kinds


@pytest.mark.real
async def test_a_context_that_cannot_be_compacted(agent):
    with_a_context_of(agent, 30_000)
    async with agent.session() as session:
        await session.run(agent.script("Fill it up.", Say("word " * 200, repeat=40, tokens=29_000)))
        result = (await agent.events("And then?", session))[-1].result
    assert result.stop_reason == "context_limit" and "compaction failed" in result.error.message


@pytest.mark.parametrize(("why", "reason"), [("goal blocked", None), ("task cost budget reached", "budget")])
def test_a_paused_turn_is_not_complete(stand_in, why, reason):
    status = {"turnOutcome": {"kind": "paused", "reason": why}}
    pause = {"method": "_reasonix.io/session/status_update", "params": {"event": "pause", "status": status}}
    approval = {"id": "tool_approval", "currentValue": "read-only", "options": [{"value": "read-only"}]}
    stand_in.play([stand_in.say("So far."), pause, stand_in.done], session={"configOptions": [approval]})
    _, result = stand_in.turn()
    assert (result.status, result.error.message, result.stop_reason) == ("failed", why, reason)
