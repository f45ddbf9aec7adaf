"""Endings that only Kimi's journal tells of."""

import anyio
import pytest

from hagicode import Notice
from hagicode_testing import Call, Fail, Say

PROVIDER = "kimi"
pytestmark = pytest.mark.anyio

FRAGMENT, WHOLE = "It is safe to", "It is safe to keep, NOT to delete."


def in_the_background(command):
    return Call("Bash", {"command": command, "run_in_background": True, "description": "Waits"})


async def test_a_retry_that_starts_again_replaces_the_fragment(agent):
    prompt = agent.script("May I?", agent.shell("true"), Say(FRAGMENT, cut="drop"), Say(WHOLE))
    result = await agent.run(prompt, permissions="allow")
    assert (result.text, result.stop_reason) == (WHOLE, "end")


async def test_failures_have_their_cause(agent):
    cases = [
        ([Say(FRAGMENT, cut="drop")] * 3, "model", None, "terminated"),
        ([Fail(429)], "rate_limit", None, "429"),
        ([Say("", finish="length")] * 3, "model", "token_limit", "truncated"),
        ([agent.shell(f"echo {number}") for number in range(5)], "model", "turn_limit", "maxSteps"),
    ]
    async with agent.session(permissions="allow", env={"KIMI_LOOP_MAX_STEPS_PER_TURN": "3"}) as session:
        for number, (steps, kind, reason, words) in enumerate(cases):
            result = (await agent.events(agent.script(f"Case {number}.", *steps), session))[-1].result
            assert (result.status, result.error.kind, result.stop_reason) == ("failed", kind, reason)
            assert words in result.error.message


async def test_a_hook_blocks_the_prompt(agent):
    with (agent.home / ".kimi-code/config.toml").open("a") as config:
        config.write('[[hooks]]\nevent = "UserPromptSubmit"\ncommand = "echo no >&2; exit 2"\n')
    assert (await agent.events("Go."))[-1].result.stop_reason == "blocked"


async def test_a_subagent_that_is_cut_off_does_not_fail_its_parent(agent):
    call = Call("Agent", {"prompt": agent.script("Help out.", Say(FRAGMENT, finish="length")), "description": "Helps"})
    result = await agent.run(agent.script("Delegate.", call, Say("Whole.")), permissions="allow")
    assert (result.text, result.stop_reason) == ("Whole.", "end")


@pytest.mark.usefixtures("reads_when_compacted")
async def test_compaction_after_a_tool_call_is_no_speech(agent):
    agent.script("compacted", Say("The answer."))
    call = Call("Bash", {"command": "true"}, tokens=990_000)
    events = await agent.events(agent.script("Fill it up.", call), permissions="allow")
    assert {event.kind for event in events if isinstance(event, Notice)} == {"compaction"}
    assert events[-1].result.text == "The answer."


async def test_a_reply_to_earlier_background_work_is_not_the_answer(agent):
    agent.script("<notification", Say("The wait is over."))
    start = agent.script("Start it.", in_the_background("until [ -e go ]; do sleep .1; done"), Say("Started."))
    async with agent.session(permissions="allow") as session:
        await session.run(start)
        async with session.stream(agent.script("Count.", Say("One two three", delay=1))) as turn:
            spoken = ""
            async for event in turn:
                if event.type == "text.delta":
                    (agent.project / "go").touch()
                    spoken += event.text
    assert "The wait is over." in spoken and turn.result.text == "One two three"


@pytest.mark.real
async def test_a_prompt_waits_for_a_turn_that_kimi_began_itself(agent):
    agent.script("<notification", Say("The wait is over.", delay=1))
    start = agent.script("Start it.", in_the_background("until [ -e go ]; do sleep .1; done"), Say("Started."))
    async with agent.session(permissions="allow") as session:
        await session.run(start)
        (agent.project / "go").touch()
        with anyio.fail_after(60):
            while "<notification" not in agent.model.requests[-1].messages[-1].text:
                await anyio.sleep(0.1)
        await anyio.sleep(0.5)
        assert (await session.run(agent.script("Next.", Say("The next.")))).text == "The next."


@pytest.mark.real
async def test_the_journal_is_found_in_another_home_and_after_a_resume(agent):
    (agent.home / ".kimi-code").rename(agent.home / "other [home]")
    env = {"KIMI_CODE_HOME": str(agent.home / "other [home]")}
    first = await agent.run("Hello.", env=env)
    events = await agent.events(agent.script("Go.", Say(FRAGMENT, finish="length")), resume=first.session_id, env=env)
    assert (first.stop_reason, events[-1].result.stop_reason) == ("end", "token_limit")
