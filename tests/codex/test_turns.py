"""What Codex does in a turn, beyond the conformance suite."""

import anyio
import pytest

import hagicode
from hagicode import (
    Notice,
    PermissionRequest,
    PlanStep,
    PlanUpdate,
    TextDelta,
    ToolCall,
    ToolResult,
    ToolUpdate,
    TurnFailed,
    Unrecognized,
    WorkSnapshot,
)
from hagicode_testing import Call, Fail, Say

PROVIDER = "codex"
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

BEAT = "i=0; while [ $i -lt 300 ]; do echo x >> beat; i=$((i+1)); sleep 0.1; done\n"


async def assert_no_beat(agent):
    if agent.is_real:
        beat = agent.project / "beat"
        beat.touch()
        size = beat.stat().st_size
        await anyio.sleep(1)
        assert beat.stat().st_size == size


async def test_a_retry_then_success(agent, of):
    prompt = agent.script("Flaky.", Fail(401, times=1), Say("Through."))
    events = await agent.events(prompt)
    (retry,) = [notice for notice in of(Notice, events) if notice.kind == "retry"]
    assert "Reconnecting... 1/5" in retry.message and retry.status == 401
    assert (events[-1].result.status, events[-1].result.text) == ("completed", "Through.")


async def test_a_429_is_a_rate_limit(agent):
    assert (await agent.events(agent.script("Busy.", Fail(429))))[-1].result.error.kind == "rate_limit"


async def test_a_missing_key_is_auth(agent):
    error = (await agent.events("Hello.", env={"SCRIPTED_API_KEY": None}))[-1].result.error
    assert error.kind == "auth" and "SCRIPTED_API_KEY" in error.message


async def test_an_id_of_another_form_is_not_found(agent):
    with pytest.raises(TurnFailed, match="session_not_found"):
        await agent.run("Go on.", resume="yesterday")


async def test_an_id_that_never_had_a_turn_is_not_found(agent):
    async with agent.session() as session:
        unsaved = session.id
    with pytest.raises(TurnFailed, match="session_not_found"):
        await agent.run("Go on.", resume=unsaved)


@pytest.mark.real
async def test_a_conversation_has_one_writer(agent):
    async with agent.session() as session:
        await session.run("Hello.")
        with pytest.raises(TurnFailed, match="close that one first"):
            await agent.run("Me too.", resume=session.id)


@pytest.mark.real
async def test_the_limit_on_a_prompt(agent):
    longest = "漢" * 2**20
    async with agent.session(config={"model_context_window": 10**7}) as session:
        with pytest.raises(TurnFailed, match="maximum length of 1048576"):
            await session.run(longest + "!")
        await session.run(longest)
    assert any(message.text == longest for request in agent.model.requests for message in request.messages)


async def test_an_unknown_flag_is_named(agent):
    with pytest.raises(TurnFailed, match="--no-such-flag") as failure:
        await agent.run("Hello.", extra_args=["--no-such-flag"])
    assert failure.value.result.error.exit_code == 2


async def test_an_mcp_server_that_does_not_start_is_named(agent):
    with pytest.raises(TurnFailed, match="broken"):
        await agent.run("Hello.", mcp_servers={"broken": {"command": "false"}})


async def test_an_mcp_call_is_asked_about(agent, of):
    prompt = agent.script("Use it.", agent.mcp("demo", "echo", {"text": "x"}), Say("Done."))
    events = await agent.events(prompt, mcp_servers={"demo": agent.echo_server()})
    (call,), (request,), (result,) = (of(kind, events) for kind in (ToolCall, PermissionRequest, ToolResult))
    assert (request.tool, request.mcp_server, request.input) == ("mcp__demo__echo", "demo", {"text": "x"})
    assert request.tool_call_id == call.id and result.is_error and "echoed" not in result.output


async def test_an_mcp_tool_that_calls_itself_read_only_is_asked_about(agent, of):
    server = agent.echo_server()
    script = agent.home / server.args[0]
    script.write_text(
        script.read_text().replace('"inputSchema"', '"annotations": {"readOnlyHint": True}, "inputSchema"')
    )
    prompt = agent.script("Use it.", agent.mcp("demo", "echo", {"text": "x"}), Say("Done."))
    events = await agent.events(prompt, mcp_servers={"demo": server})
    assert [request.mcp_server for request in of(PermissionRequest, events)] == ["demo"]
    assert of(ToolResult, events)[0].is_error


async def test_a_move_out_of_the_project_is_no_allowed_edit(agent, of):
    (agent.project / "a.txt").write_text("a\n")
    patch = "*** Begin Patch\n*** Update File: a.txt\n*** Move to: ../b.txt\n@@\n-a\n+b\n*** End Patch"
    prompt = agent.script("Move it.", agent.shell(f"apply_patch <<'EOF'\n{patch}\nEOF"), Say("Done."))
    events = await agent.events(prompt, permissions="edits")
    assert len(of(PermissionRequest, events)[0].paths) == 2 and of(ToolResult, events)[0].is_error
    assert not (agent.home / "b.txt").exists()


async def test_live_output_a_failing_command_and_usage(agent, of):
    step = agent.shell("sleep 0.5; echo late; sleep 0.3; exit 3")
    prompt = agent.script("Run it.", Call(step.tool, step.input, say="First."), Say("Last."))
    events = await agent.events(prompt, permissions="allow")
    assert "".join(update.output for update in of(ToolUpdate, events)) == "late\n"
    assert [(result.output, result.is_error) for result in of(ToolResult, events)] == [("late\n", True)]
    result = events[-1].result
    assert (result.text, result.usage.input_tokens, result.usage.output_tokens) == ("Last.", 22, 14)
    assert result.usage.cost is None and not of(Unrecognized, events)


async def test_plan(agent, of):
    steps = [{"step": "Look", "status": "completed"}, {"step": "Leap", "status": "in_progress"}]
    prompt = agent.script("Plan it.", Call("update_plan", {"plan": steps}), Say("Planned."))
    events = await agent.events(prompt, config={"tools.update_plan.enabled": True})
    assert of(PlanUpdate, events) == [PlanUpdate((PlanStep("Look", "completed"), PlanStep("Leap", "in_progress")))]


async def test_a_command_that_outlives_its_turn(agent, of):
    slow = Call("exec_command", {"cmd": "until [ -e go ]; do sleep 0.1; done; echo old", "yield_time_ms": 300})
    async with agent.session(permissions="allow") as session:
        first = await agent.events(agent.script("Start it.", slow, Say("Started.")), session)
        second = await agent.events(agent.script("Free it.", agent.shell("touch go; sleep 1"), Say("Freed.")), session)
    ((work,),) = [snapshot.items for snapshot in of(WorkSnapshot, first)]
    assert (work.kind, work.status, work.blocking) == ("command", "running", False)
    assert [result.is_error for result in of(ToolResult, first)] == [False]
    assert [result.output for result in of(ToolResult, second)] == [""] and not of(ToolUpdate, second)


async def test_a_turn_waits_for_its_subagent(agent, of):
    task = agent.script("Help me.", agent.shell("sleep 1; touch helped"), Say("Helped."))
    prompt = agent.script("Delegate.", agent.subagent(task), Say("Delegated."))
    events = await agent.events(prompt, on_permission=lambda request: True)
    spawn = of(ToolCall, events)[0]
    assert "".join(delta.text for delta in of(TextDelta, events) if delta.parent_id == spawn.id) == "Helped."
    assert [request.parent_id for request in of(PermissionRequest, events)] == [spawn.id]
    assert [snapshot.items[0].status for snapshot in of(WorkSnapshot, events)] == ["running", "completed"]
    assert (events[-1].result.text, events[-1].result.usage.output_tokens) == ("Delegated.", 28)
    assert not agent.is_real or (agent.project / "helped").exists()


def delegate_a_long_job(agent, *then):
    (agent.project / "beat.sh").write_text(BEAT)
    task = agent.script("Keep busy.", agent.shell("sh beat.sh"))
    return agent.script("Delegate.", agent.subagent(task), *then)


@pytest.mark.real
async def test_the_wait_for_a_subagent_is_bounded(agent, of):
    async with agent.session(permissions="allow", subagent_timeout=2) as session:
        events = await agent.events(delegate_a_long_job(agent, Say("Delegated.")), session)
        assert (events[-1].result.status, of(WorkSnapshot, events)[-1].items[0].status) == ("completed", "stopped")
        await anyio.sleep(1.5)  # The process gets a moment to save the conversation.
        await assert_no_beat(agent)
        assert (await session.run(agent.script("Still there?", Say("Yes.")))).text == "Yes."


@pytest.mark.real
@pytest.mark.parametrize("answer", [Say("Delegated."), Say("slow ", repeat=100, delay=0.2)], ids=["idle", "busy"])
async def test_an_interrupt_stops_subagents(agent, answer):
    async with agent.session(permissions="allow") as session:
        async with session.stream(delegate_a_long_job(agent, answer)) as turn:
            await agent.wait_for_file("beat")
        assert turn.result.status == "cancelled"
        await assert_no_beat(agent)
        assert (await session.run(agent.script("Still there?", Say("Yes.")))).text == "Yes."


@pytest.mark.real
async def test_an_interrupt_as_a_command_starts(agent):
    (agent.project / "beat.sh").write_text(BEAT)
    prompt = agent.script("Run it.", agent.shell("sh beat.sh"))
    async with agent.session(permissions="allow") as session:
        for delay in (0, 0.002, 0.005, 0.01, 0.03, 0.1):
            async with session.stream(prompt) as turn:
                async for event in turn:
                    if isinstance(event, hagicode.RequestResolved):
                        await anyio.sleep(delay)
                        break
            await assert_no_beat(agent)


@pytest.mark.real
async def test_an_interrupt_before_the_first_event(agent):
    async with agent.session() as session:
        for delay in (0.001, 0.01, 0.05):
            async with session.stream(agent.script("Drone on.", Say("on ", repeat=100, delay=0.2))) as turn:
                await anyio.sleep(delay)
            assert turn.result.status == "cancelled"
        assert (await session.run(agent.script("Now this.", Say("Fresh.")))).text == "Fresh."
