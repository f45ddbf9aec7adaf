"""How Codex's default model asks and answers: questions that it does not wait for, and answers in parts."""

import anyio
import attrs
import pytest

from hagicode import Choice, Question, QuestionRequest, RequestResolved, TextDelta, TextDiscarded, defer
from hagicode_testing import Call, Code, Say

PROVIDER = "codex"
pytestmark = [
    pytest.mark.anyio,
    pytest.mark.parametrize("anyio_backend", ["asyncio"]),
    pytest.mark.usefixtures("default_model"),
]

ASK = Call("request_user_input_async", {"questions": [{"title": "Colour?", "options": ["Red", "Blue"]}]})
LOOK = 'await tools.exec_command({cmd: "true"})'


@attrs.frozen
class Paint:
    colour: str


def late(agent, answers):
    """A handler that answers once the model has gone on without the answer."""

    async def answer(request):
        await anyio.sleep(2 if agent.is_real else 0.3)
        return answers

    return answer


async def test_an_answer_reaches_the_working_model(agent, of, speech):
    agent.script("Answer: Blue", Say("Blue it is."))
    ask = Call(ASK.tool, {"questions": [*ASK.input["questions"], {"title": "Name?"}]})
    prompt = agent.script("Paint it.", ask, Call("clock/sleep", {"duration_ms": 60_000}))
    events = await agent.events(prompt, on_question=late(agent, {"Colour?": "Blue"}), timeout=30)
    (request,) = of(QuestionRequest, events)
    assert request.questions == (Question("Colour?", options=(Choice("Red"), Choice("Blue"))), Question("Name?"))
    assert events[-1].result.text == speech(events) == "Blue it is."


async def test_a_turn_waits_for_the_answer_and_its_reply(agent):
    agent.script("Answer: Blue", Code(LOOK), Say("Blue it is."))
    prompt = agent.script("Paint it.", ASK, Say("Waiting."))
    result = await agent.run(prompt, on_question=late(agent, {"Colour?": "Blue"}), permissions="allow")
    assert (result.text, result.stop_reason, result.usage.output_tokens) == ("Blue it is.", "end", 28)


async def test_a_late_answer_keeps_the_schema(agent):
    agent.script("Answer: Blue", Say('{"colour": "Blue"}'))
    prompt = agent.script("Paint it.", ASK, Say('{"colour": "unknown"}'))
    async with agent.session(on_question=late(agent, {"Colour?": "Blue"})) as session:
        assert (await session.run(prompt, output=Paint)).output == Paint("Blue")
    assert not agent.is_real or "colour" in agent.model.requests[-1].body["text"]["format"]["schema"]["properties"]


@pytest.mark.parametrize("how", ["no_handler", "declined", "timed_out"])
async def test_without_an_answer_the_models_own_stands(agent, of, speech, how):
    options = {
        "no_handler": {},
        "declined": {"on_question": late(agent, None)},
        "timed_out": {"on_question": defer, "answer_timeout": 1.5 if agent.is_real else 0.3},
    }
    events = await agent.events(agent.script("Paint it.", ASK, Say("Red, then.")), timeout=30, **options[how])
    assert [resolved.outcome for resolved in of(RequestResolved, events)] == [how.replace("no_handler", "declined")]
    assert (events[-1].result.status, events[-1].result.text, speech(events)) == ("completed", *["Red, then."] * 2)


async def test_an_interrupt_while_only_a_question_is_left(agent):
    async with agent.session(on_question=defer) as session:
        async with session.stream(agent.script("Paint it.", ASK, Say("Waiting."))) as turn:
            async for event in turn:
                if isinstance(event, TextDelta):
                    await anyio.sleep(1)
                    break
        assert turn.result.status == "cancelled"
        assert (await session.run(agent.script("Still there?", Say("Yes.")))).text == "Yes."


async def test_a_partial_answer_is_part_of_the_result(agent, speech):
    steps = (
        Code(LOOK, say="Looking.", phase="commentary"),
        Code(LOOK, say="A is safe.", phase="partial_answer"),
        Code(LOOK, say="Now for B.", phase="commentary"),
        Code(LOOK, say="B is not.", phase="partial_answer"),
        Say("Keep B.", phase="final_answer", first=Say("Ke", cut="drop", phase="final_answer")),
    )
    events = await agent.events(agent.script("Which is safe?", *steps), permissions="allow")
    assert events[-1].result.text == "A is safe.\n\nB is not.\n\nKeep B."
    assert speech(events) == "Looking." + events[-1].result.text


async def test_a_partial_answer_alone_is_said_once(agent, of):
    prompt = agent.script("Is it?", Code(LOOK, say="It is.", phase="partial_answer"), Say(""))
    events = await agent.events(prompt, permissions="allow")
    assert events[-1].result.text == "It is." and not of(TextDiscarded, events)


async def test_a_typed_result_is_the_last_message(agent):
    steps = Code(LOOK, say='{"colour": "Red"}', phase="partial_answer"), Say('{"colour": "Blue"}', phase="final_answer")
    async with agent.session(permissions="allow") as session:
        assert (await session.run(agent.script("Paint it.", *steps), output=Paint)).output == Paint("Blue")


async def test_a_message_on_the_way_is_speech_but_not_the_answer(agent, speech):
    prompt = agent.script("Work.", Call("send_message_to_user_async", {"message": "Halfway."}), Say("Done."))
    events = await agent.events(prompt)
    assert (speech(events), events[-1].result.text) == ("Halfway.Done.", "Done.")
