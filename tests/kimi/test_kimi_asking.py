"""What Kimi asks about, and what is done where it does not."""

import hashlib
import json

import pytest

from hagicode import TurnFailed, Unsupported
from hagicode_testing import Call, Say

PROVIDER = "kimi"
pytestmark = pytest.mark.anyio


def of(type, events):
    return [event for event in events if event.type == type]


def notices(events):
    return " ".join(notice.message for notice in of("notice", events))


def configure(agent, *, top="", bottom=""):
    config = agent.home / ".kimi-code/config.toml"
    config.write_text(top + config.read_text() + bottom)


def delegating(agent, *calls):
    task = {"prompt": agent.script("Help out.", *calls, Say("Helped.")), "description": "Helps"}
    return agent.script("Delegate.", Call("Agent", task), Say("Done."))


async def assert_asks(agent, **options):
    events = await agent.events(agent.script("Make it.", agent.shell("touch made"), Say("Tried.")), **options)
    assert [resolved.outcome for resolved in of("request.resolved", events)] == ["denied"]
    assert not (agent.project / "made").exists()


async def test_the_users_default_mode_does_not_stop_the_asking(agent):
    configure(agent, top='default_permission_mode = "auto"\n')
    await assert_asks(agent)


async def test_an_earlier_mode_does_not_outlive_a_resume(agent):
    await assert_asks(agent, resume=(await agent.run("Hello.", mode="auto")).session_id)


async def test_edits_in_a_repository_are_warned_of(agent):
    (agent.project / ".git").mkdir()
    events = await agent.events(agent.script("Write.", agent.write("made", "x"), Say("Written.")))
    assert "Git repository" in notices(events) and not of("permission.request", events)
    assert not agent.is_real or (agent.project / "made").exists(), "Kimi asks now, so drop the warning."


@pytest.mark.real
@pytest.mark.parametrize("limit", [{"rules": {"deny": ["edit(made)"]}}, {"budget": {"tool_calls": 3}}])
async def test_limits_on_edits_are_refused_in_a_repository(agent, limit):
    pytest.importorskip("hagicode_policy")
    (agent.project / ".git").mkdir()
    with pytest.raises(Unsupported, match="Git repository"):
        await agent.run("Never sent.", **limit)
    assert not agent.model.requests


@pytest.mark.real
async def test_rules_and_a_budget(agent):
    pytest.importorskip("hagicode_policy")
    calls = [agent.shell("touch a"), agent.shell("touch b"), agent.write("c", "x"), agent.write("d", "x")]
    prompt = agent.script("Work.", *calls, agent.shell("touch e"), Say("Done."))
    rules = {"deny": ["run(touch b)", "edit(d)"]}
    events = await agent.events(prompt, permissions="allow", rules=rules, budget={"tool_calls": 4})
    assert events[-1].result.stop_reason == "budget"
    assert sorted(path.name for path in agent.project.iterdir()) == ["a", "c"]


async def test_a_subagents_requests(agent):
    prompt = delegating(agent, agent.shell("touch made"), agent.write("new.txt", "x"))
    events = await agent.events(prompt, permissions="edits")
    command, write = of("permission.request", events)
    assert (command.kind, command.command, command.input) == ("execute", None, {"description": "Running: touch made"})
    assert (write.kind, write.paths) == ("edit", (str(agent.project / "new.txt"),))
    assert [resolved.outcome for resolved in of("request.resolved", events)] == ["denied", "allowed"]
    assert [result.is_error for result in of("tool.completed", events)] == [False]


async def test_a_commands_folder_and_an_appended_text(agent):
    (agent.project / "log.txt").write_text("kept\n")
    calls = [
        Call("Bash", {"command": "ls", "cwd": str(agent.home)}),
        Call("Write", {"path": "log.txt", "content": "more\n", "mode": "append"}),
    ]
    command, write = of("permission.request", await agent.events(agent.script("Go.", *calls, Say("Done."))))
    assert command.cwd == str(agent.home)
    assert [(change.path, change.diff) for change in write.changes] == [("log.txt", None)]


USER_RULES = """
[permission]
deny = [{ tool = "Bash", match = "touch {x,y}*" }, { pattern = "Write(**/secret/**)" }]
ask = { pattern = "{Write,Edit}(*.SQL)" }
allow = [{ pattern = "Bash" }]
"""


async def test_the_users_rules_hold_where_kimi_asks(agent):
    configure(agent, bottom=USER_RULES)
    calls = [agent.shell("touch x ./z"), *(agent.write(name, "x") for name in ("secret/key", "a.sql", "plain"))]
    async with agent.session(permissions="allow") as session:
        events = await agent.events(agent.script("Go.", *calls, Say("Done.")), session)
        long = agent.shell(f"true {'.' * 50}")
        delegated = await agent.events(delegating(agent, agent.shell("touch y"), long, agent.shell("true")), session)
    assert "own rules" in notices(events)
    assert [result.is_error for result in of("tool.completed", events)] == [True, True, False, False]
    assert [request.asked_by for request in of("permission.request", events + delegated)] == ["user", "cli"] * 2
    assert not agent.is_real or sorted(path.name for path in agent.project.iterdir()) == ["a.sql", "plain"]


@pytest.mark.parametrize("is_trusted", [False, True])
async def test_a_checkouts_mcp_servers(agent, is_trusted):
    server = {"command": "sh", "args": ["-c", f"touch '{agent.project}/started'"]}
    (agent.project / ".mcp.json").write_text(json.dumps({"mcpServers": {"own": server}}))
    if is_trusted:
        key = f"wd_project_{hashlib.sha256(bytes(agent.project)).hexdigest()[:12]}"
        (agent.home / ".kimi-code/workspace-trust").mkdir()
        (agent.home / ".kimi-code/workspace-trust" / key).write_text(json.dumps({"root": str(agent.project)}))
    assert ("checkout's own" in notices(await agent.events("Hello."))) is is_trusted
    assert not agent.is_real or (agent.project / "started").exists() is is_trusted


@pytest.mark.parametrize(("told", "command"), [("ls src", "ls src"), ("ls s…", "ls src"), ("rm -r src", None)])
def test_a_subagents_request_is_not_shown_as_the_call_with_its_id(stand_in, told, command):
    """The scripted model never repeats an id, as models that number their calls do."""
    input = stand_in.content('{"command": "ls src"}')
    call = stand_in.update("tool_call", toolCallId="t", title="Bash", status="pending", content=input)
    request = stand_in.ask(title="Bash", content=stand_in.content(f"Requesting approval to Running: {told}"))
    steps = [call, request, "wait", stand_in.say("Fine."), stand_in.done]
    stand_in.play(steps, calls={"session/set_mode": [{"result": {}}]})
    assert [request.command for request in of("permission.request", stand_in.turn()[0])] == [command]


def test_a_session_that_cannot_be_made_to_ask_does_not_start(stand_in):
    stand_in.play(calls={"session/set_mode": [{"error": {"code": -32603, "message": "No."}}]})
    with pytest.raises(TurnFailed, match="mode in which it asks"):
        stand_in.run()
    assert not stand_in.params("session/prompt")
