"""How CodeBuddy's turns end, beyond the common scenarios."""

import json

import pytest

from hagicode_testing import Call, Say

PROVIDER = "codebuddy"


def texts(events, type, parent=False):
    return [event.text for event in events if event.type == type and bool(event.parent_id) is parent]


def notices(events):
    return [event.kind for event in events if event.type == "notice"]


def delegate(prompt):
    return Call("Agent", {"description": "Look", "prompt": prompt, "subagent_type": "general-purpose"})


@pytest.mark.anyio
async def test_a_break_after_a_call_and_a_first_half_voids_only_the_fragment(agent):
    second = Say(" second half.", first=Say(" sec", cut="drop"))
    prompt = agent.script("Say both.", agent.shell("true"), Say("First half,", finish="length"), second)
    events = await agent.events(prompt, permissions="allow")
    assert (events[-1].result.text, texts(events, "text.discarded")) == ("First half, second half.", [" sec"])
    assert notices(events) == ["retry"]


@pytest.mark.anyio
async def test_a_stream_that_always_breaks_fails_the_turn(agent):
    result = (await agent.events(agent.script("Is it safe?", Say("It is safe to", cut="drop"))))[-1].result
    assert (result.status, result.text) == ("failed", "It is safe to") and "network" in result.error.message


@pytest.mark.anyio
async def test_a_subagents_broken_and_cut_off_replies_are_its_own(agent):
    cut = Say("Inner words", finish="length")
    inner = agent.script("Look around.", Say(cut.text, finish="length", first=Say("Inn", cut="drop")), *[cut] * 9)
    events = await agent.events(agent.script("Delegate.", delegate(inner), Say("Outer words.")), permissions="allow")
    assert (events[-1].result.text, events[-1].result.stop_reason) == ("Outer words.", "end")
    assert (texts(events, "text.discarded", parent=True), texts(events, "text.discarded")) == (["Inn"], [])


@pytest.mark.anyio
@pytest.mark.usefixtures("reads_when_compacted")
async def test_a_compaction_in_mid_turn_is_a_notice(agent):
    agent.script("Please continue with the conversation", Say("The answer."))
    call = Call("Bash", agent.shell("true").input, tokens=990_000)
    events = await agent.events(agent.script("Fill it up.", call, Say("A summary.")), permissions="allow")
    assert (events[-1].result.stop_reason, "".join(texts(events, "text.delta"))) == ("end", "The answer.")
    assert notices(events) == ["compaction"] and "unrecognized" not in {event.type for event in events}


@pytest.mark.anyio
async def test_its_limit_of_model_calls(agent):
    prompt = agent.script("Go on and on.", *[Call("Glob", {"pattern": f"*.{number}"}) for number in range(9)])
    events = await agent.events(prompt, env={"CODEBUDDY_CODE_MAX_TURNS": "2"})
    assert (events[-1].result.status, events[-1].result.stop_reason) == ("failed", "turn_limit")


@pytest.mark.anyio
async def test_a_prompt_that_a_hook_blocks(agent):
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "echo Not today >&2; exit 2"}]}]}
    (agent.home / ".codebuddy").mkdir()
    (agent.home / ".codebuddy/settings.json").write_text(json.dumps({"hooks": hooks}))
    result = (await agent.events("Hello."))[-1].result
    assert (result.stop_reason, result.text) == ("blocked", "") and "Not today" in result.error.message


@pytest.mark.anyio
async def test_a_reply_about_an_earlier_turns_job_is_never_the_answer(agent):
    job = Call("Bash", {"command": "sleep 4", "description": "Wait", "run_in_background": True})
    agent.script("<task-notification>", Say("About the job.", delay=1))
    async with agent.session(permissions="allow") as session:
        await session.run(agent.script("Start it.", job, Say("Started.")))
        slow = await session.run(agent.script("Take your time.", Say("The slow and right answer.", delay=1.5)))
        refused = (await agent.events(agent.script("And now?", Say("The next.")), session))[-1].result
        again = await session.run("And now?")
    assert (slow.text, again.text) == ("The slow and right answer.", "The next.")
    assert (refused.status, refused.text) == ("failed", "") and "send it again" in refused.error.message


def test_speech_that_names_no_message_of_ours_is_dropped(stand_in):
    unprompted = {"codebuddy.ai/conversationRequestId": "earlier"}
    ours = {**unprompted, "codebuddy.ai/messageRequestId": "m"}
    stand_in.play([stand_in.say("About the job.", _meta=unprompted), stand_in.say("Hi.", _meta=ours), stand_in.done])
    assert stand_in.run().text == "Hi."


@pytest.mark.parametrize(("finish", "reason"), [("length", "token_limit"), ("content_filter", "refusal")])
def test_the_finish_reason_beats_an_ordinary_end(stand_in, finish, reason):
    done = {"result": {"stopReason": "end_turn", "_meta": {"codebuddy.ai/finishReason": finish}}}
    stand_in.play([stand_in.say("It is safe to"), done])
    result = stand_in.turn()[1]
    assert (result.status, result.stop_reason) == ("failed", reason)


def test_giving_up_on_compaction_is_the_context_limit(stand_in):
    limit = stand_in.update("session_info_update", _meta={"codebuddy.ai/compact-limit-reached": {"limitReached": True}})
    stand_in.play([stand_in.say("Looking."), limit, stand_in.done])
    assert stand_in.turn()[1].stop_reason == "context_limit"
