"""How Hermes's turns end, beyond the common scenarios."""

import attrs
import pytest

from hagicode_testing import Call, Fail, Say

PROVIDER = "hermes"

USED = {"result": {"stopReason": "end_turn", "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}}}


def look(number=0, **more):
    return Call("search_files", {"pattern": f"word{number}"}, **more)


@pytest.mark.anyio
async def test_failures_after_speech_are_read_from_its_log(agent):
    """Once the model has streamed anything, no frame has the cause."""
    cases = {
        "Be refused.": [look(say="Looking."), Fail(401, message="Bad key.")],
        "Fall silent.": [look(say="Looking."), *[Say("")] * 9],
        "Break off.": [Say("It is safe to", cut="drop")] * 9,
        "Overrun.": [attrs.evolve(agent.shell("touch made"), say="Making.", finish="length")],
        "Overflow.": [look(say="Looking."), Fail(400, too_long=True)],
    }
    async with agent.session() as session:
        results = [
            (await agent.events(agent.script(text, *steps), session))[-1].result for text, steps in cases.items()
        ]
    assert [(result.error.kind, result.stop_reason) for result in results] == [
        ("auth", None),
        ("model", "empty"),
        ("model", None),
        ("model", "token_limit"),
        ("model", "context_limit"),
    ]
    assert "Bad key." in results[0].error.message and "stream broke" in results[2].error.message
    assert not (agent.project / "made").exists()


@pytest.mark.anyio
async def test_its_limit_of_model_calls(agent):
    calls = [Call("todo", {"todos": [{"id": "1", "content": f"Step {n}", "status": "pending"}]}) for n in range(90)]
    result = (await agent.events(agent.script("Go on and on.", *calls, Say("A summary."))))[-1].result
    assert (result.status, result.stop_reason) == ("failed", "turn_limit")


@pytest.mark.anyio
@pytest.mark.usefixtures("reads_when_compacted")
async def test_a_compaction_in_mid_turn_is_a_notice(agent):
    async with agent.session() as session:
        await session.run(agent.script("Look around.", *map(look, range(14)), Say("Looked.")))
        events = await agent.events(agent.script("Fill it up.", look(14, tokens=990_000), Say("The answer.")), session)
    assert "compaction" in [event.kind for event in events if event.type == "notice"]
    assert "".join(event.text for event in events if event.type == "text.delta") == "The answer."
    assert events[-1].result.stop_reason == "end"


@pytest.mark.anyio
async def test_a_subagent_that_is_cut_off_does_not_fail_the_turn(agent):
    inner = agent.script("Look around.", *[Say("Inner", finish="length")] * 9)
    result = await agent.run(
        agent.script("Delegate.", Call("delegate_task", {"goal": inner}), Say("Sent it.", delay=1))
    )
    assert (result.text, result.stop_reason) == ("Sent it.", "end")


@pytest.mark.anyio
async def test_an_empty_reply_after_a_note_to_itself_is_not_known_to_be_whole(agent):
    """Hermes takes the words before the note for the answer."""
    note = Call("todo", {"todos": [{"id": "1", "content": "Look", "status": "pending"}]}, say="I will look.")
    result = await agent.run(agent.script("Is it safe?", note, Say("")))
    assert result.stop_reason is None


def test_a_break_in_a_call_starts_the_message_again(stand_in):
    words = ["I will", "\n\n⚠ Connection dropped mid tool-call; reconnecting…\n\n", "No", " need."]
    stand_in.play([*map(stand_in.say, words), USED])
    events, result = stand_in.turn()
    assert result.text == "No need." and [event.kind for event in events if event.type == "notice"] == ["retry"]


def test_without_its_log_the_stop_reason_is_not_known(stand_in):
    stand_in.play([stand_in.say("Hello."), USED])
    result = stand_in.run()
    assert (result.text, result.stop_reason) == ("Hello.", None)
