"""What ends or replaces a reply on OMP, beyond the conformance suite."""

import json

import pytest

from hagicode import Notice, TextDelta, TextDiscarded, ThoughtDelta, ToolResult
from hagicode_testing import Call, Fail, Say

PROVIDER = "omp"
pytestmark = pytest.mark.anyio

APIS = {"anthropic-messages": "", "openai-responses": "/v1", "google-generative-ai": "/v1beta"}
PLAN = Call("todo", {"op": "init", "list": [{"phase": "Work", "items": ["Dig"]}]})
TICK = Call("todo", {"op": "done", "task": "Dig"})
REMINDER = "incomplete todo"


def said(kind, events):
    return "".join(event.text for event in events if isinstance(event, kind))


def ending(events):
    result = events[-1].result
    return result.status, result.stop_reason, result.text


def notices(events):
    return {event.kind for event in events if isinstance(event, Notice)}


def configure(agent, **settings):
    config = agent.home / ".omp/agent/config.yml"
    config.write_text(json.dumps({**json.loads(config.read_text()), **settings}))


@pytest.mark.parametrize("api", APIS)
async def test_unfinished_replies_on_other_apis(agent, api):
    file = agent.home / ".omp/agent/models.yml"
    models = json.loads(file.read_text())
    models["providers"]["scripted"] |= {"api": api, "baseUrl": agent.model.url + APIS[api]}
    file.write_text(json.dumps(models))
    async with agent.session() as session:
        for finish, reason in (("filter", "refusal"), ("length", "token_limit")):
            events = await agent.events(agent.script(f"End by {finish}.", Say("It is", finish=finish)), session)
            assert ending(events) == ("failed", reason, "It is")


async def test_what_follows_a_tool_call(agent):
    cut, whole = Call("bash", {"command": "touch cut"}, finish="length"), agent.shell("true")
    async with agent.session(permissions="allow") as session:
        again = await agent.events(agent.script("Make it.", cut, whole, Say("Done.")), session)
        broken = await agent.events(agent.script("Break it.", whole, Say("Broken", cut="drop")), session)
        silent = await agent.events(agent.script("Hush.", whole, *[Say("")] * 9), session)
    assert [event.is_error for event in again if isinstance(event, ToolResult)] == [True, False]
    assert ending(again) == ("completed", "end", "Done.") and not (agent.project / "cut").exists()
    assert ending(broken) == ("failed", None, "Broken")
    assert ending(silent) == ("completed", "end", "") and notices(silent) == {"warning"}


async def test_a_context_limit_in_words_that_only_omp_knows(agent):
    configure(agent, compaction={"enabled": False})
    refusal = Fail(400, message="Please reduce the length of the messages.")
    assert ending(await agent.events(agent.script("Say more.", refusal))) == ("failed", "context_limit", "")


@pytest.mark.usefixtures("reads_when_compacted")
async def test_compaction(agent):
    """OMP asks again after a reply that overran the window or was cut off, and not after one that only came near."""
    configure(agent, compaction={"keepRecentTokens": 1})
    turns = [
        ("Overrun.", [Say("Whole.", first=Say("Blind.", tokens=990_000))], "Blind."),
        ("Come near.", [Say("Whole.", tokens=120_000)], ""),
        ("Run it.", [Call("bash", {"command": "true"}, tokens=120_000), Say("Whole.")], ""),
        ("Say it.", [Say("Whole.", first=Say("Half", finish="length"))], "Half"),
    ]
    async with agent.session(permissions="allow") as session:
        await session.run("Hello.")
        for prompt, steps, void in turns:
            events = await agent.events(agent.script(prompt, *steps), session)
            assert "compaction" in notices(events) and ending(events) == ("completed", "end", "Whole."), prompt
            assert (said(TextDelta, events), said(TextDiscarded, events)) == (f"{void}Whole.", void)


async def test_a_reply_to_a_reminder_is_not_the_answer(agent):
    agent.script(REMINDER, TICK, Say("Ticked off.", finish="filter"))
    events = await agent.events(agent.script("Plan.", PLAN, Say("The answer.")))
    assert ending(events) == ("completed", "end", "The answer.") and notices(events) == {"retry", "warning"}
    assert (said(TextDelta, events), said(ThoughtDelta, events)) == ("The answer.", "Ticked off.")


async def test_work_after_a_reminder_gives_a_new_answer(agent):
    agent.script(REMINDER, agent.shell("true"), TICK, Say("All done."))
    events = await agent.events(agent.script("Plan.", PLAN, Say("Not yet.")), permissions="allow")
    assert ending(events) == ("completed", "end", "All done.")


async def test_a_job_is_awaited_past_a_compaction_that_fails(agent):
    agent.script("bg_1 has completed", Say("Woke."))
    job = Call("bash", {"command": "sleep 3", "async": True})
    events = await agent.events(agent.script("Start it.", job, Say("Started.", tokens=990_000)), permissions="allow")
    assert ending(events) == ("completed", "end", "Woke.")


async def test_a_reply_about_an_earlier_turns_process_is_not_the_answer(agent):
    (agent.project / "wait.sh").write_text("until [ -e go ]; do sleep 0.1; done\n")
    start = Call("hub", {"op": "start", "name": "waiter", "application": "sh", "args": ["wait.sh"]})
    agent.script("exited", Say("It ended."))
    async with agent.session(permissions="allow") as session:
        await session.run(agent.script("Start it.", start, Say("Started.")))
        steps = agent.shell("(sleep 0.5; touch go) > /dev/null 2>&1 &"), Say("This is the answer to it.", delay=0.6)
        events = await agent.events(agent.script("Something new.", *steps), session)
    assert ending(events) == ("completed", "end", "This is the answer to it.")
    assert (said(TextDelta, events), said(ThoughtDelta, events)) == ("This is the answer to it.", "It ended.")


async def test_a_subagent_that_is_cut_off_does_not_fail_the_turn(agent):
    agent.script("has completed", Say("It did not finish."))
    assignment = agent.script("Think it over.", *[Say("It is", finish="length", delay=0.3)] * 9)
    events = await agent.events(
        agent.script("Delegate.", agent.subagent(assignment), Say("Sent.")), permissions="allow"
    )
    assert ending(events) == ("completed", "end", "It did not finish.")


@pytest.mark.real
async def test_omps_own_time_limit_fails_the_turn(agent):
    steps = [Call("bash", {"command": "sleep 3"}, say="Running.")] * 9
    events = await agent.events(agent.script("Go.", *steps), permissions="allow", extra_args=["--max-time=15"])
    assert (events[-1].result.status, events[-1].result.error.kind) == ("failed", "timeout")
