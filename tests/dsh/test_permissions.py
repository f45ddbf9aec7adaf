"""What our plugin makes Dsh ask about."""

import pytest

from hagicode import Deny, TurnFailed
from hagicode.plugin import hookimpl
from hagicode_testing import Call, Say

PROVIDER = "dsh"

pytestmark = pytest.mark.anyio


class Watching:
    @hookimpl
    def decide_permission(self):
        return None


def sandboxed(command, **more):
    return Call("bash", {"command": command, "description": "Run it", **more})


def requests(events):
    return [event for event in events if event.type == "permission.request"]


async def test_a_conversation_that_began_with_full_access_loses_it(agent):
    first = await agent.run("Hello.", permissions="allow")
    prompt = agent.script("Make it.", sandboxed("touch made"), agent.shell("touch made"), Say("Could not."))
    events = await agent.events(prompt, resume=first.session_id)
    assert len(requests(events)) == 1 and not (agent.project / "made").exists()


async def test_the_network_mcp_tools_and_reading_outside_need_leave(agent):
    (agent.project / "own.txt").write_text("Own.")
    (agent.home / "private.txt").write_text("the-private-words")
    (agent.project / "out").symlink_to("..")
    calls = [agent.read("own.txt"), Call("grep", {"pattern": "the-", "path": "out"}), agent.fetch(agent.model.url)]
    prompt = agent.script("Try them.", *calls, agent.mcp("demo", "echo", {"text": "x"}), Say("Tried."))
    events = await agent.events(prompt, permissions="edits", mcp_servers={"demo": agent.echo_server()})
    assert [asked.tool for asked in requests(events)] == ["grep", "web_fetch", "mcp__demo__echo"]
    assert [event.is_error for event in events if event.type == "tool.completed"] == [False, True, True, True]


async def test_the_model_is_told_why_a_call_was_denied(agent):
    prompt = agent.script("Try both.", agent.shell("touch made"), agent.fetch(agent.model.url), Say("{result}"))
    events = await agent.events(prompt, on_permission=lambda request: Deny(f"No {request.tool} today, 谢谢."))
    outputs = [event.output for event in events if event.type == "tool.completed" and event.is_error]
    assert [output.splitlines()[-1] for output in outputs] == ["No bash today, 谢谢.", "No web_fetch today, 谢谢."]
    assert "No web_fetch today" in events[-1].result.text


def test_without_our_plugin_no_prompt_is_sent_where_it_must_always_ask(stand_in):
    stand_in.play()
    with pytest.raises(TurnFailed, match="did not load"):
        stand_in.run(plugins=[Watching(), stand_in])
    assert stand_in.params("session/prompt") == []


async def test_a_plugin_sees_each_call_once_and_a_subagents_too(agent):
    (agent.project / "sub").mkdir()
    (agent.home / "private.txt").write_text("the-private-words")
    inner = agent.script("Look around.", sandboxed("ls"), agent.read(agent.home / "private.txt"), Say("{result}"))
    calls = [sandboxed("ls", workdir="sub"), sandboxed("ls", sandbox_permissions="read-only", justification="None.")]
    calls += [agent.shell("touch made"), Call("subagent", {"description": "Look", "prompt": inner})]
    events = await agent.events(agent.script("Go.", *calls, Say("Waiting."), Say("Done.")), plugins=[Watching()])
    assert [(asked.tool, asked.asked_by, bool(asked.parent_id)) for asked in requests(events)] == [
        ("bash", "host", False),
        ("bash", "host", False),
        ("bash", "cli", False),
        ("subagent", "host", False),
        ("bash", "host", True),
        ("read", "cli", True),
    ]
    assert (requests(events)[0].cwd, requests(events)[4].command) == (str(agent.project / "sub"), "ls")
    assert not any("the-private-words" in request.text for request in agent.model.requests)
    assert not agent.is_real or events[-1].result.usage.output_tokens == 7 * len(agent.model.requests)
