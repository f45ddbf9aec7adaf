"""What is particular to Kimi Code."""

import pytest

from hagicode import Choice, Question, TurnFailed
from hagicode_testing import Call, Fail, Say

PROVIDER = "kimi"

pytestmark = pytest.mark.anyio


async def test_several_questions_in_one_form(agent):
    sizes = [{"label": label, "description": label} for label in ("S", "M", "L")]
    questions = [
        {"question": "Which size?", "header": "Size", "options": sizes},
        {"question": "Which spares?", "header": "Spares", "options": sizes, "multi_select": True},
    ]
    prompt = agent.script("Ask me.", Call("AskUserQuestion", {"questions": questions}), Say("{result}"))
    result = await agent.run(prompt, on_question=lambda request: {"Which size?": "M", "Which spares?": ["S", "L"]})
    assert '{"Which size?":"M","Which spares?":"S, L"}' in result.text


async def test_allow_does_not_answer_questions(agent):
    question = Question("Which size?", "Size", (Choice("S", "small"), Choice("L", "large")))
    events = await agent.events(agent.script("Ask me.", agent.ask(question), Say("Fine.")), permissions="allow")
    assert [event.outcome for event in events if event.type == "request.resolved"] == ["declined"]


async def test_a_model_failure_after_a_tool_call(agent):
    with pytest.raises(TurnFailed, match=r"^model"):
        await agent.run(agent.script("Look.", Call("TaskList", {}, say="Looking."), Fail(400)))


async def test_resume_in_another_folder_is_refused(agent):
    first = await agent.run("Hello.")
    (agent.home / "elsewhere").mkdir()
    with pytest.raises(TurnFailed, match=r"^session_not_found: .*another folder"):
        await agent.run("Go on.", resume=first.session_id, cwd=agent.home / "elsewhere")
