"""What is particular to Reasonix."""

import pytest

from hagicode import Choice, Question
from hagicode_testing import Call, Say

PROVIDER = "reasonix"

ASKING = {"configOptions": [{"id": "tool_approval", "currentValue": "read-only", "options": [{"value": "read-only"}]}]}
SIZES = [{"label": "S", "description": "small"}, {"label": "L, or larger", "description": "large"}]


@pytest.mark.anyio
async def test_questions_come_one_at_a_time(agent):
    questions = [{"question": f"Which {what}?", "header": what, "options": SIZES} for what in ("hat", "coat")]
    prompt = agent.script("Ask me.", Call("ask", {"questions": questions}), Say("{result}"))
    answers = {"hat": "S", "coat": "L, or larger"}
    result = await agent.run(prompt, on_question=lambda r: {r.questions[0].text: answers[r.questions[0].header]})
    assert "hat: S" in result.text and "coat: L, or larger" in result.text


@pytest.mark.anyio
async def test_allow_does_not_answer_questions(agent):
    question = Question("Which size?", "Size", (Choice("S", "small"), Choice("L", "large")))
    async with agent.session(permissions="allow") as session:
        events = await agent.events(agent.script("Ask me.", agent.ask(question)), session)
        assert [event.outcome for event in events if event.type == "request.resolved"] == ["declined"]
        assert (await session.run("Go on.")).text == "pong"


def test_edits_does_not_cover_a_move(stand_in):
    move = {"source_path": "a.txt", "destination_path": "../a.txt"}
    request = stand_in.ask(title="move_file", kind="edit", rawInput=move, locations=[{"path": "a.txt"}])
    stand_in.play([request, "wait", stand_in.say("Fine."), stand_in.done], session=ASKING)
    stand_in.run(permissions="edits")
    assert stand_in.answers == [stand_in.chose("reject_once")]


class TestVersion2:
    """The 2.x form of a question, built from its published description. Not run against a real 2.x."""

    def question(self, stand_in, cancel=True):
        options = {f"q1:{number}": "allow_once" for number in (1, 2, 3)} | (
            {"q1:cancel": "reject_once"} if cancel else {}
        )
        asked = {"question": "Which?", "multi": True, "options": [{"Label": "a, b"}, {"label": "c"}, {"LABEL": "c"}]}
        return stand_in.ask(options, toolCallId="ask-9f3a-2-q1", rawInput=asked, content=stand_in.content("Pick"))

    def play(self, stand_in, *steps):
        stand_in.play(list(steps), session=ASKING)

    @pytest.mark.parametrize(
        ("answer", "option"),
        [("a, b", "q1:1"), ("c", "q1:2"), ("a", "q1:cancel"), (["a, b", "c"], "q1:cancel"), ("", "q1:cancel")],
    )
    def test_exactly_one_offered_label_answers(self, stand_in, answer, option):
        self.play(stand_in, self.question(stand_in), "wait", stand_in.say("Fine."), stand_in.done)
        events, _ = stand_in.turn(on_question=lambda request: {"Which?": answer})
        assert events[0].questions == (Question("Which?", "Pick", (Choice("a, b"), Choice("c"), Choice("c")), True),)
        assert stand_in.answers == [stand_in.chose(option)]

    @pytest.mark.parametrize(("reason", "option"), [("error", "q1:cancel"), ("cancelled", None)])
    def test_a_turn_that_a_decline_aborts_is_completed(self, stand_in, reason, option):
        self.play(stand_in, self.question(stand_in, cancel=option), "wait", {"result": {"stopReason": reason}})
        assert stand_in.run().status == "completed" and stand_in.answers == [stand_in.chose(option)]

    @pytest.mark.parametrize("declined_earlier", [False, True])
    def test_any_other_error_fails(self, stand_in, declined_earlier):
        before = [self.question(stand_in), "wait"] if declined_earlier else []
        self.play(stand_in, *before, stand_in.say("Going on."), {"result": {"stopReason": "error"}})
        assert stand_in.turn()[1].status == "failed"
