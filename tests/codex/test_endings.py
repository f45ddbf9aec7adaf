"""Endings beyond the conformance suite."""

import json

import pytest

from hagicode import Notice, ToolCall, WorkSnapshot
from hagicode_testing import Call, Say

PROVIDER = "codex"
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

ONE_RETRY = {"model_providers.scripted.stream_max_retries": 1}
FULL = 990_000


async def test_a_call_that_is_cut_off(agent):
    step = agent.shell("true")
    events = await agent.events(agent.script("Run it.", Call(step.tool, step.input, finish="length"), Say("Ran.")))
    assert (events[-1].result.status, events[-1].result.stop_reason) == ("failed", "token_limit")


async def test_a_stream_that_always_breaks(agent, speech):
    events = await agent.events(agent.script("Is it safe?", Say("It is safe to", cut="drop")), config=ONE_RETRY)
    result = events[-1].result
    assert (result.status, result.stop_reason, speech(events)) == ("failed", None, "It is safe to")


async def test_a_break_after_a_call(agent, speech):
    step = agent.shell("true")
    steps = Call(step.tool, step.input, say="Looking."), Say("Keep it.", first=Say("Delete", cut="drop"))
    events = await agent.events(agent.script("May I?", *steps), permissions="allow")
    assert (events[-1].result.text, speech(events)) == ("Keep it.", "Looking.Keep it.")


async def test_a_filtered_reply_is_void_once_the_model_tries_again(agent, speech):
    events = await agent.events(agent.script("Tell me.", Say("Well,", finish="filter"), Say("I would rather not.")))
    assert events[-1].result.text == speech(events) == "I would rather not."


@pytest.mark.parametrize(
    ("reply", "status", "said"),
    [
        (Say("Hel", finish="length"), "failed", "Hel"),
        (Say("Helped.", first=Say("Hel", cut="drop")), "completed", "Helped."),
    ],
    ids=["cut_off", "broken"],
)
async def test_a_subagents_reply_is_its_own_affair(agent, of, speech, reply, status, said):
    prompt = agent.script("Delegate.", agent.subagent(agent.script("Help me.", reply)), Say("Delegated."))
    events = await agent.events(prompt)
    assert (events[-1].result.text, events[-1].result.stop_reason) == ("Delegated.", "end")
    assert (of(WorkSnapshot, events)[-1].items[0].status, speech(events, of(ToolCall, events)[0].id)) == (status, said)


@pytest.mark.usefixtures("reads_when_compacted")
async def test_compaction_in_mid_turn_and_before_the_next(agent, of, speech):
    agent.script("CONTEXT CHECKPOINT COMPACTION", Say("What went before."))
    agent.script("What went before.", Say("The answer.", tokens=FULL))
    step = agent.shell("true")
    async with agent.session(permissions="allow") as session:
        first = await agent.events(agent.script("Fill it up.", Call(step.tool, step.input, tokens=FULL)), session)
        second = await agent.events(agent.script("And then?", Say("The next.")), session)
    for events, text in ((first, "The answer."), (second, "The next.")):
        assert [notice.kind for notice in of(Notice, events)].count("compaction") == 1
        assert events[-1].result.text == speech(events) == text


async def test_compaction_after_the_answer(agent, of, speech):
    agent.script("CONTEXT CHECKPOINT COMPACTION", Say("What went before."))
    prompt = agent.script("Fill it up.", Say("The answer.", tokens=FULL))
    events = await agent.events(prompt, config={"model_post_turn_compact_threshold_percent": 50})
    assert of(Notice, events)[-1].kind == "compaction" and events[-1].result.text == speech(events) == "The answer."


@pytest.mark.parametrize(
    ("event", "command"),
    [
        ("UserPromptSubmit", "echo Not today. >&2; exit 2"),
        ("SessionStart", """echo '{"continue": false, "stopReason": "Not today."}'"""),
    ],
    ids=["prompt", "start"],
)
async def test_a_hook_blocks_the_prompt(agent, trust_the_hook, event, command):
    hooks = {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}
    (agent.home / ".codex/hooks.json").write_text(json.dumps(hooks))
    await trust_the_hook()
    result = (await agent.events("Hello."))[-1].result
    assert (result.status, result.stop_reason) == ("failed", "blocked") and "Not today." in result.error.message
    assert not agent.model.requests
