"""What is particular to Dsh."""

import json

import anyio
import attrs
import pytest

from hagicode import InvalidOption
from hagicode_testing import Call, Say

PROVIDER = "dsh"


@pytest.mark.parametrize("options", [{"model": "deepseek-v4-pro"}, {"model_provider": "deepseek-official"}])
def test_provider_and_model_go_together(stand_in, options):
    with pytest.raises(InvalidOption, match="model_provider"):
        stand_in.run(**options)
    assert stand_in.starts == 0


@pytest.mark.anyio
async def test_an_unknown_pair_lists_the_known_ones(agent):
    with pytest.raises(InvalidOption, match=r'\["deepseek-official","deepseek-v4-pro"\]'):
        await agent.run("Hello.", model_provider="elsewhere", model="maker/model")


@pytest.mark.anyio
async def test_its_home_and_an_effort(agent):
    assert (await agent.run("Hello.", dsh_home=agent.home / "own", effort="low")).text == "pong"
    assert not agent.is_real or ((agent.home / "own").is_dir() and not (agent.home / ".dsh").exists())


@pytest.mark.anyio
async def test_a_command_that_does_not_ask_cannot_write(agent):
    prompt = agent.script(
        "Make it.", Call("bash", {"command": "touch made", "description": "Make it"}), Say("{result}")
    )
    assert "read-only" in (await agent.run(prompt)).text and not (agent.project / "made").exists()


@pytest.mark.anyio
async def test_edits_does_not_trust_a_relative_path_after_a_change_of_folder(agent):
    (agent.project / ".git").mkdir()
    write = Call("write", {**agent.write("config", "x").input, "file_path": "config"})
    prompt = agent.script("Move and write.", Call("working_directory", {"cd": ".git"}), write)
    events = await agent.events(prompt, permissions="edits")
    assert [event.outcome for event in events if event.type == "request.resolved"][-1] == "denied"


def job(seconds):
    return Call("bash", {"command": f"sleep {seconds}", "description": "Wait", "run_in_background": True})


@pytest.mark.anyio
async def test_a_reply_about_an_earlier_turns_job_is_not_the_answer(agent):
    slow = Say("The slow and right answer.", delay=1.5)
    async with agent.session(permissions="allow") as session:
        await session.run(agent.script("Start it.", job(4), Say("Started.")))
        events = await agent.events(agent.script("And now?", slow, agent.shell("true"), Say("It is over.")), session)
    assert (events[-1].result.text, events[-1].result.stop_reason) == (slow.text, "end")
    assert [event.text for event in events if event.type == "text.delta"] == [slow.text]
    assert any(event.type == "notice" and "It is over." in event.message for event in events)


@pytest.mark.real
@pytest.mark.anyio
async def test_a_job_that_ends_between_turns_prompts_nobody(agent):
    async with agent.session(permissions="allow") as session:
        await session.run(agent.script("Start it.", job(2), Say("Started.")))
        await anyio.sleep(4)
        assert len(agent.model.requests) == 2
        assert (await session.run(agent.script("And now?", Say("Over.")))).text == "Over."
    assert "sleep 2) finished" in agent.model.requests[-1].text


@pytest.mark.anyio
async def test_the_answer_follows_a_subagent_that_was_cut_off(agent):
    task = {"description": "Look", "prompt": agent.script("Look around.", Say("Inner", finish="length", delay=1))}
    result = await agent.run(agent.script("Delegate.", Call("subagent", task), Say("Waiting."), Say("It saw little.")))
    assert (result.text, result.stop_reason) == ("It saw little.", "end")


@pytest.mark.anyio
async def test_a_call_that_is_cut_off_fails_the_turn(agent):
    call = attrs.evolve(agent.shell("touch made"), finish="length")
    events = await agent.events(agent.script("Make it.", call), permissions="allow")
    assert events[-1].result.stop_reason == "token_limit" and not (agent.project / "made").exists()


def test_host_tools_have_no_time_limit(stand_in):
    def wait() -> str:
        return "Done."

    stand_in.play()
    stand_in.run(tools=[wait])
    (server,) = json.loads(stand_in.command.files["patch.yml"])[1]["insert"]
    assert server["config"]["serverName"] == "hagicode" and server["config"]["toolCallTimeoutMs"] > 10**9
    assert stand_in.params("session/new")[0]["mcpServers"] == []


def test_the_answer_follows_a_message_to_an_earlier_turns_subagent(stand_in):
    def call(name, output):
        started = stand_in.update("tool_call", toolCallId=name, title=name, status="in_progress")
        return started, stand_in.update("tool_call_update", toolCallId=name, status="completed", rawOutput=output)

    def say(text):
        return stand_in.say(text, messageId=text), stand_in.update("usage_update")

    first = [*call("subagent", "started subagent 1"), *say("Started."), stand_in.done]
    stand_in.play(first, [*call("send_message", "sent"), *say("Waiting."), *say("It says yes."), stand_in.done])
    with stand_in.session() as session:
        assert [session.run("Go.").text for _ in range(2)] == ["Started.", "It says yes."]
