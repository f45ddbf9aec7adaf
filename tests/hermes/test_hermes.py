"""What is particular to Hermes Agent."""

import json
from pathlib import Path

import pytest

import hagicode
from hagicode import TurnFailed
from hagicode_testing import Call, Say

PROVIDER = "hermes"

USED = {"result": {"stopReason": "end_turn", "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}}}


def test_it_idles_for_a_day():
    assert next(provider for provider in hagicode.providers() if provider.name == "hermes").idle_seconds == 86_400


def test_an_answer_that_looks_like_an_error_is_speech(stand_in):
    stand_in.play([stand_in.say("HTTP 401 means"), stand_in.say(" no."), USED], [stand_in.say("Error: none"), USED])
    with stand_in.session() as session:
        assert [session.run("Go.").text for _ in range(2)] == ["HTTP 401 means no.", "Error: none"]


def test_giving_up_is_a_failure_even_with_usage(stand_in):
    stand_in.play([stand_in.say("⚠️ No reply: the model returned empty content"), USED])
    with pytest.raises(TurnFailed, match=r"^model: .*empty content"):
        stand_in.run()


def test_a_session_that_only_queues_is_replaced(stand_in):
    loaded = [stand_in.say("Old."), {"result": {"modes": {}}}]
    queued = [stand_in.say("Queued for the next turn. (1 queued)"), stand_in.done]
    stand_in.play([stand_in.say("Hi."), USED], queued, abilities={"loadSession": True}, calls={"session/load": loaded})
    with stand_in.session() as session:
        session.run("One.")
        with pytest.raises(TurnFailed, match="Queued"):
            session.run("Two.")
        assert session.run("Three.").text == "Hi."
    assert stand_in.starts == 2


def test_a_request_that_it_gave_up_on_timed_out(stand_in):
    call = stand_in.update("tool_call", toolCallId="c", title="terminal: make", kind="execute")
    failed = stand_in.update("tool_call_update", toolCallId="c", status="failed")
    stand_in.play([call, stand_in.ask(kind="execute"), failed, "wait", USED])
    events, _ = stand_in.turn(on_permission=hagicode.defer)
    assert [event.outcome for event in events if event.type == "request.resolved"] == ["timed_out"]


def test_a_denied_edit_is_the_error_among_calls_that_never_end(stand_in):
    def call(kind, path):
        return stand_in.update("tool_call", toolCallId=path, title=kind, kind=kind, locations=[{"path": path}])

    request = stand_in.ask(kind="edit", locations=[{"path": "c"}])
    stand_in.play([call("read", "a"), call("edit", "b"), call("edit", "c"), request, "wait", stand_in.say("No."), USED])
    events, _ = stand_in.turn()
    assert [event.id for event in events if event.type == "tool.completed" and event.is_error] == ["c"]


@pytest.mark.real
@pytest.mark.anyio
async def test_it_waits_a_minute_for_permission(agent):
    prompt = agent.script("Remove it.", agent.shell("rm -rf junk && touch made"), Say("Gave up."))
    events = await agent.events(prompt, on_permission=hagicode.defer)
    assert [event.outcome for event in events if event.type == "request.resolved"] == ["timed_out"]
    assert events[-1].result.text == "Gave up." and not (agent.project / "made").exists()


@pytest.mark.anyio
async def test_edits_does_not_cover_a_patch_of_several_files(agent):
    patch = "*** Begin Patch\n*** Add File: in.txt\n+x\n*** Add File: ../out.txt\n+x\n*** End Patch"
    prompt = agent.script("Patch them.", Call("patch", {"mode": "patch", "patch": patch}))
    events = await agent.events(prompt, permissions="edits")
    assert [event.outcome for event in events if event.type == "request.resolved"] == ["denied"]


@pytest.mark.anyio
async def test_the_users_deny_holds_and_their_switches_approve_nothing(agent):
    config = agent.home / ".hermes/config.yaml"
    approvals = {"mode": "off", "deny": ["touch denied*"]}
    config.write_text(json.dumps({**json.loads(config.read_text()), "approvals": approvals}))
    (agent.home / ".hermes/.env").write_text("HERMES_YOLO_MODE=1\n")
    calls = [agent.shell("touch denied"), agent.shell("rm -rf junk && touch made")]
    events = await agent.events(agent.script("Try both.", *calls, Say("Tried.")))
    assert [event.command for event in events if event.type == "permission.request"] == ["rm -rf junk && touch made"]
    assert [event.is_error for event in events if event.type == "tool.completed"] == [True, True]
    assert list(agent.project.iterdir()) == []


def test_an_administrators_settings_are_not_displaced(stand_in, tmp_path):
    stand_in.play([stand_in.say("Hello."), USED])
    stand_in.run(env={"HERMES_MANAGED_DIR": str(tmp_path)})
    assert "HERMES_MANAGED_DIR" not in stand_in.command.env and not stand_in.command.files


async def echoed_on_another_model(agent):
    prompt = agent.script("Use the server.", agent.mcp("demo", "echo", {"text": "marco"}), Say("Finished."))
    options = {"model": "other-model", "mcp_servers": {"demo": agent.echo_server()}, "permissions": "allow"}
    events = await agent.events(prompt, **options)
    assert events[-1].result.status == "completed"
    return any("echoed-marco" in event.output for event in events if isinstance(event, hagicode.ToolResult))


@pytest.mark.anyio
async def test_another_model_keeps_the_mcp_servers(agent):
    assert await echoed_on_another_model(agent)


@pytest.mark.anyio
@pytest.mark.replay
async def test_a_recording_in_which_they_were_lost_still_plays(agent):
    with agent.replaying(Path(__file__).with_name("stored") / "without_a_second_load.jsonl"):
        assert not await echoed_on_another_model(agent)
