"""Replies that go wrong in ways that only Gemini's retries and token counts show."""

import json

import pytest

from hagicode import Notice, ThoughtDelta
from hagicode_testing import Call, Say

PROVIDER = "gemini"
pytestmark = pytest.mark.anyio

FRAGMENT = "It is safe to"


def configure(agent, **settings):
    path = agent.home / ".gemini/settings.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **settings}))


@pytest.mark.parametrize(("finish", "reason"), [("length", "token_limit"), ("filter", "refusal")])
async def test_a_reply_without_text_has_its_reason(agent, finish, reason):
    configure(agent, general={"maxAttempts": 2})
    prompt = agent.script("Look.", agent.shell("true"), *[Say("", finish=finish)] * 4)
    events = await agent.events(prompt, permissions="allow")
    assert (events[-1].result.status, events[-1].result.stop_reason) == ("failed", reason)
    assert {event.kind for event in events if isinstance(event, Notice)} == {"retry"}
    assert not any(isinstance(event, ThoughtDelta) for event in events)


async def test_a_stream_that_always_breaks_fails(agent):
    configure(agent, general={"maxAttempts": 2})
    result = (await agent.events(agent.script("May I?", *[Say(FRAGMENT, cut="overload")] * 4)))[-1].result
    assert (result.status, result.text) == ("failed", FRAGMENT)


async def test_a_stream_that_breaks_after_a_tool_call_fails(agent):
    """There Gemini does not even try again."""
    prompt = agent.script("May I?", agent.shell("true"), Say(FRAGMENT, cut="overload"))
    result = (await agent.events(prompt, permissions="allow"))[-1].result
    assert (result.status, result.text) == ("failed", FRAGMENT)


async def test_a_hook_blocks_the_prompt(agent):
    configure(agent, hooks={"BeforeAgent": [{"hooks": [{"type": "command", "command": "echo no >&2; exit 2"}]}]})
    assert (await agent.events("Go.", trust_project=True))[-1].result.stop_reason == "blocked"


async def test_the_limit_of_model_calls(agent):
    configure(agent, model={"maxSessionTurns": 1})
    events = await agent.events(agent.script("Go.", agent.shell("true"), Say("Done.")), permissions="allow")
    assert events[-1].result.stop_reason == "turn_limit"


async def test_a_subagent_that_is_cut_off_does_not_fail_its_parent(agent):
    configure(agent, general={"maxAttempts": 2})
    task = agent.script("Help out.", *[Say("", finish="length")] * 4)
    call = Call("invoke_agent", {"agent_name": "generalist", "prompt": task})
    options = {"permissions": "allow", "mode": "yolo", "trust_project": True}
    events = await agent.events(agent.script("Delegate.", call, Say("Whole.")), **options)
    assert (events[-1].result.status, events[-1].result.text) == ("completed", "Whole.")
    assert any(isinstance(event, Notice) and "MAX_TOKENS" in event.message for event in events)


@pytest.mark.real
async def test_a_prompt_that_does_not_fit_is_no_cut_off_answer(agent):
    events = await agent.events("And then? " * 500_000)
    assert events[-1].result.stop_reason == "context_limit"
