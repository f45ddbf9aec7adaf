"""What is particular to Deep Agents Code."""

import pytest

from hagicode_testing import Call, Say

PROVIDER = "deepagents"

pytestmark = pytest.mark.anyio


async def test_the_ask_user_loop_is_bounded(agent):
    ask = Call("ask_user", {"questions": [{"question": "Which colour?", "type": "text"}]})
    events = await agent.events(agent.script("Ask me.", *[ask] * 10))
    assert [event.name for event in events if event.type == "tool.call"] == ["ask_user"] * 3
    assert "ask_user" in events[-1].result.error.message


async def test_a_named_agent_has_its_own_memory_and_a_failed_command_is_an_error(agent):
    (agent.home / ".deepagents/keeper").mkdir()
    (agent.home / ".deepagents/keeper/AGENTS.md").write_text("The lamp is lit at dusk.")
    prompt = agent.script("Try it.", agent.shell("exit 3"), Say("It failed."))
    events = await agent.events(prompt, name="keeper", permissions="allow")
    assert [event.is_error for event in events if event.type == "tool.completed"] == [True]
    assert not agent.is_real or "The lamp is lit at dusk." in agent.model.requests[-1].text


async def test_a_removal_and_a_subagents_calls_need_leave(agent):
    (kept := agent.project / "kept.txt").write_text("Kept.")
    inner = agent.script("Try them.", agent.shell("touch made"), agent.write("made", "x"), Say("Tried."))
    task = Call("task", {"description": inner, "subagent_type": "general-purpose"})
    prompt = agent.script("Delegate.", Call("delete", {"file_path": str(kept)}), task, Say("Done."))
    events = await agent.events(prompt, on_permission=lambda request: request.tool == "task")
    assert [(asked.tool, asked.command, asked.paths) for asked in events if asked.type == "permission.request"] == [
        ("delete", None, (str(kept),)),
        ("task", None, ()),
        ("execute", "touch made", ()),
        ("write_file", None, (str(agent.project / "made"),)),
    ]
    assert list(agent.project.iterdir()) == [kept]
