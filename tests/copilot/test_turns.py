"""What Copilot does in a turn, beyond the conformance suite."""

import json

import anyio
import attrs
import pytest

import hagicode
from hagicode import (
    Notice,
    PermissionRequest,
    PlanStep,
    PlanUpdate,
    QuestionRequest,
    SessionStarted,
    TextDelta,
    ToolCall,
    ToolResult,
    ToolUpdate,
    TurnFailed,
    Unrecognized,
)
from hagicode.plugin import End, Send, hookimpl
from hagicode_testing import Call, Fail, Recall, Say

PROVIDER = "copilot"
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]


def background(agent, command, **more):
    call = agent.shell(command)
    return attrs.evolve(call, input={**call.input, "mode": "async", **more})


def beating(agent):
    (agent.project / "beat.sh").write_text("for i in $(seq 300); do echo x >> beat; sleep 0.1; done\n")
    return "sh beat.sh"


async def assert_no_beat(agent):
    size = (agent.project / "beat").stat().st_size
    await anyio.sleep(1)
    assert (agent.project / "beat").stat().st_size == size


async def test_a_retry_then_success(agent, of):
    events = await agent.events(agent.script("Flaky.", Fail(401, times=1), Say("Through.")))
    assert [(notice.kind, notice.status) for notice in of(Notice, events)] == [("retry", 401)]
    assert (events[-1].result.status, events[-1].result.text) == ("completed", "Through.")


async def test_an_unknown_flag_is_named(agent):
    with pytest.raises(TurnFailed, match="--no-such-flag"):
        await agent.run("Hello.", extra_args=["--no-such-flag"])


async def test_live_output_a_failing_command_and_usage(agent, of):
    step = attrs.evolve(agent.shell("echo early; sleep 0.3; exit 3"), say="First.")
    events = await agent.events(agent.script("Run it.", step, Say("Last.")), permissions="allow")
    assert "".join(update.output for update in of(ToolUpdate, events)) == "early\n"
    assert [result.is_error for result in of(ToolResult, events)] == [True]
    result = events[-1].result
    assert (result.text, result.usage.input_tokens, result.usage.output_tokens) == ("Last.", 22, 14)
    assert result.usage.cost is None and not of(Unrecognized, events)


@pytest.mark.parametrize("message", ["Use the Makefile.", ""], ids=["given", "empty"])
async def test_a_denial_reaches_the_model_and_the_turn_goes_on(agent, message):
    prompt = agent.script("Touch it.", agent.shell("touch made"), Say("{result}"))
    result = await agent.run(prompt, on_permission=lambda request: hagicode.Deny(message))
    assert result.status == "completed" and (message or hagicode.Deny().message) in result.text


async def test_mcp_requests_variables_and_failures(agent, of):
    echo = agent.echo_server()
    wrapped = {"command": "sh", "args": ["-c", 'touch "$MARK"; exec "$@"', "-", echo.command, *echo.args]}
    servers = {"demo": {**wrapped, "env": {"MARK": "marked"}}, "broken": {"command": "false"}}
    prompt = agent.script("Use it.", agent.mcp("demo", "echo", {"text": "x"}), Say("Done."))
    events = await agent.events(prompt, mcp_servers=servers)
    (request,) = of(PermissionRequest, events)
    assert (request.tool, request.mcp_server, request.input) == ("demo-echo", "demo", {"text": "x"})
    assert of(ToolResult, events)[0].is_error and "broken" in of(Notice, events)[0].message
    assert not agent.is_real or (agent.project / "marked").exists()


async def test_plan(agent, of):
    query = "INSERT INTO todos (id, title, status) VALUES ('a', 'Look', 'done'), ('b', 'Leap', 'in_progress')"
    prompt = agent.script("Plan it.", Call("sql", {"description": "Plan", "query": query}), Say("Planned.", delay=0.3))
    steps = (PlanStep("Look", "completed"), PlanStep("Leap", "in_progress"))
    assert of(PlanUpdate, await agent.events(prompt)) == [PlanUpdate(steps)]


async def test_a_subagent_stays_out_of_the_answer(agent, of):
    task = agent.script("Help me.", agent.shell("touch helped"), Say("Helped."))
    prompt = agent.script("Delegate.", agent.subagent(task), Say("Delegated."))
    events = await agent.events(prompt, on_permission=lambda request: True)
    spawn = of(ToolCall, events)[0]
    assert "".join(delta.text for delta in of(TextDelta, events) if delta.parent_id == spawn.id) == "Helped."
    assert [request.parent_id for request in of(PermissionRequest, events)] == [spawn.id]
    assert (events[-1].result.text, events[-1].result.usage.output_tokens) == ("Delegated.", 28)


async def test_a_turn_waits_for_a_background_command(agent, of):
    prompt = agent.script("Start it.", background(agent, "sleep 2; echo late"), Say("Started."))
    events = await agent.events(prompt, permissions="allow")
    assert "late" in of(ToolResult, events)[-1].output and events[-1].result.text == "pong"


@pytest.mark.real
async def test_the_wait_for_background_work_is_bounded(agent, of):
    prompt = agent.script("Start it.", background(agent, beating(agent)), Say("Started."))
    async with agent.session(permissions="allow", background_timeout=1) as session:
        events = await agent.events(prompt, session)
        assert (events[-1].result.status, events[-1].result.text) == ("completed", "Started.")
        assert "was stopped" in of(Notice, events)[-1].message
        await anyio.sleep(1.5)  # The process gets a moment to save the conversation.
        await assert_no_beat(agent)
        assert (await session.run(agent.script("What was it?", Recall("Started")))).text == "Started"


@pytest.mark.real
@pytest.mark.parametrize("where", ["background", "detached", "subagent"])
async def test_an_interrupt_stops_background_work(agent, where):
    if where == "subagent":
        step = agent.subagent(agent.script("Keep busy.", agent.shell(beating(agent))))
        step = attrs.evolve(step, input={**step.input, "mode": "background"})
    else:
        step = background(agent, beating(agent), detach=where == "detached")
    async with agent.session(permissions="allow") as session:
        async with session.stream(agent.script("Start it.", step, Say("slow ", repeat=100, delay=0.2))) as turn:
            await agent.wait_for_file("beat")
        assert turn.result.status == "cancelled"
        await assert_no_beat(agent)
        assert (await session.run(agent.script("What was it?", Recall("Start it")))).text == "Start it"


@pytest.mark.real
async def test_a_detached_command_that_ends_between_turns(agent, of):
    late = [Say("Skipped."), Say("woken ", repeat=10, delay=0.2)]
    prompt = agent.script("Start it.", background(agent, "sleep 1", detach=True), Say("Started."), *late)
    async with agent.session(permissions="allow") as session:
        assert (await session.run(prompt)).text == "Started."
        await anyio.sleep(2)
        events = await agent.events(agent.script("Next.", Say("Fresh.")), session)
    assert "".join(delta.text for delta in of(TextDelta, events)) == "Fresh."


@pytest.mark.real
async def test_an_interrupt_before_the_first_event(agent):
    async with agent.session() as session:
        for delay in (0.001, 0.01, 0.05):
            async with session.stream(agent.script("Drone on.", Say("on ", repeat=100, delay=0.2))) as turn:
                await anyio.sleep(delay)
            assert turn.result.status == "cancelled"
        assert (await session.run(agent.script("Now this.", Say("Fresh.")))).text == "Fresh."


async def test_an_interrupt_while_a_question_waits(agent, of):
    prompt = agent.script("Ask me.", agent.ask(hagicode.Question("Why?")), Say("Too late."))
    async with agent.session(on_question=hagicode.defer) as session:
        async with session.stream(prompt) as turn:
            async for event in turn:
                if isinstance(event, QuestionRequest):
                    break
        events = await agent.events(agent.script("Now this.", Say("Fresh.")), session)
    assert (turn.result.status, events[-1].result.text, of(SessionStarted, events)) == ("cancelled", "Fresh.", [])


class DropsTheSession:
    """Has the server drop the session after a turn, as it does when idle. `silently` hides its notice of that."""

    def __init__(self, silently):
        self.silently, self.dropped, self.asked = silently, anyio.Event(), False

    @hookimpl(wrapper=True)
    def map_event(self, frame, state):
        items = list((yield))
        if not self.asked and End() in items:
            self.asked = True
            return [*items, Send(state.request("session.detach"))]
        if "session.shutdown" in json.dumps(frame):
            self.dropped.set()
            return [] if self.silently else items
        return items


@pytest.mark.real
@pytest.mark.parametrize("silently", [False, True])
async def test_a_dropped_session_is_resumed(agent, silently):
    dropper = DropsTheSession(silently)
    async with agent.session(plugins=[dropper]) as session:
        await session.run("The word is quokka.")
        await dropper.dropped.wait()
        await anyio.sleep(0.5)
        assert (await session.run(agent.script("Which word?", Recall("quokka")))).text == "quokka"
