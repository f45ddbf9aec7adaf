"""Codex's default model uses its tools from JavaScript, in scripts that can outlive a turn."""

import contextlib
import json

import anyio
import pytest

from hagicode import (
    Notice,
    PermissionRequest,
    RequestResolved,
    TextDelta,
    ToolCall,
    ToolResult,
    Unrecognized,
    WorkSnapshot,
    defer,
)
from hagicode.plugin import hookimpl
from hagicode_testing import Call, Code, Say

PROVIDER = "codex"
pytestmark = [
    pytest.mark.anyio,
    pytest.mark.parametrize("anyio_backend", ["asyncio"]),
    pytest.mark.usefixtures("default_model"),
]

SLOWLY = Say("One two three.", delay=0.8)
UNASKED = {"permissions": "allow", "approval_policy": "never"}


def run(command, **more):
    return f"await tools.exec_command({json.dumps({'cmd': command, 'yield_time_ms': 30_000, **more})})"


def pause(seconds):
    return f"await new Promise(done => setTimeout(done, {seconds * 1000}))"


def later(source, seconds=1.5):
    """The model hears of the script at once, and it goes on by itself."""
    return Code(f"await yield_control(); {pause(seconds)}; {source}")


def was_stopped(events):
    return any(isinstance(event, Notice) and "script unfinished" in event.message for event in events)


@pytest.fixture(params=["new", "resumed"])
async def thread(request, agent, default_model):
    """The options for each kind of conversation: Codex shows their scripts in different ways."""
    return {"resume": (await agent.run("Hello.")).session_id} if request.param == "resumed" else {}


@pytest.mark.parametrize("allowed", [True, False])
async def test_a_scripts_command_is_asked_about(agent, of, allowed):
    prompt = agent.script("Make it.", Code(run("touch made")), Say("Done."))
    events = await agent.events(prompt, on_permission=lambda request: allowed)
    (call,), (request,), (result,) = (of(kind, events) for kind in (ToolCall, PermissionRequest, ToolResult))
    assert (call.kind, request.tool_call_id, result.is_error) == ("execute", call.id, not allowed)
    assert not of(Unrecognized, events) and not was_stopped(events)
    assert not agent.is_real or (agent.project / "made").exists() is allowed


async def test_a_scripts_edits_are_judged_by_their_paths(agent, of):
    patches = [json.dumps(f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch") for path in ("in", "../out")]
    prompt = agent.script("Edit.", Code("".join(f"await tools.apply_patch({p});" for p in patches)), Say("Done."))
    events = await agent.events(prompt, permissions="edits")
    assert [resolved.outcome for resolved in of(RequestResolved, events)] == ["allowed", "denied"]
    assert not agent.is_real or ((agent.project / "in").exists() and not (agent.home / "out").exists())


@pytest.mark.parametrize("allowed", [True, False])
async def test_a_scripts_mcp_call_is_asked_about(agent, of, allowed):
    prompt = agent.script("Use it.", Code('text(await tools.mcp__demo__echo({text: "x"}))'), Say("{result}"))
    events = await agent.events(prompt, mcp_servers={"demo": agent.echo_server()}, on_permission=lambda _: allowed)
    (call,), (request,) = of(ToolCall, events), of(PermissionRequest, events)
    assert (request.tool, request.tool_call_id) == ("mcp__demo__echo", call.id)
    assert ("echoed-x" in events[-1].result.text) is allowed


async def test_a_script_calls_a_host_tool(agent, of):
    class EchoServer:
        """Keeps the path of our own relay out of the recording."""

        @hookimpl
        @contextlib.asynccontextmanager
        async def serve_tools(self):
            yield agent.echo_server()

    def echo(text: str) -> str:
        """Repeats the text."""
        return text

    prompt = agent.script("Echo.", Code('text(await tools.mcp__hagicode__echo({text: "x"}))'), Say("{result}"))
    events = await agent.events(prompt, tools=[echo], plugins=[EchoServer()])
    assert [result.output for result in of(ToolResult, events)] == ["echoed-x"] and "echoed-x" in events[-1].result.text


@pytest.mark.real
@pytest.mark.parametrize("ending", ["interrupt", "answer"])
async def test_a_scripts_python_tool_ends_with_the_turn(agent, ending):
    began, ended = anyio.Event(), anyio.Event()

    async def linger() -> str:
        """Never returns."""
        began.set()
        try:
            await anyio.sleep_forever()
        finally:
            ended.set()

    prompt = agent.script("Linger.", later("await tools.mcp__hagicode__linger({})", 0), SLOWLY)
    async with agent.session(tools=[linger]) as session:
        async with session.stream(prompt) as turn:
            await began.wait()
            if ending == "answer":
                assert was_stopped([event async for event in turn])
        with anyio.fail_after(3):
            await ended.wait()


async def test_a_script_ends_with_its_turn(agent, of, thread):
    async with agent.session(**thread, **UNASKED) as session:
        first = await agent.events(agent.script("Start it.", later(run("touch late")), Say("Started.")), session)
        second = await agent.events(agent.script("Go on.", SLOWLY), session)
    assert was_stopped(first) and (first[-1].result.status, first[-1].result.text) == ("completed", "Started.")
    assert second[-1].result.text == SLOWLY.text and second[-1].result.session_id == first[-1].result.session_id
    assert not of(ToolCall, second) and not (agent.project / "late").exists()


async def test_a_script_ends_with_a_failed_turn(agent, of, thread):
    prompt = agent.script("Start it.", later(run("touch late")), Say("Sta", finish="length"))
    async with agent.session(**thread, **UNASKED) as session:
        first = await agent.events(prompt, session)
        second = await agent.events(agent.script("Go on.", SLOWLY), session)
    assert was_stopped(first) and first[-1].result.stop_reason == "token_limit"
    assert not of(ToolCall, second) and not (agent.project / "late").exists()


@pytest.mark.parametrize("terminate", [False, True])
async def test_a_script_that_was_waited_for_costs_no_process(agent, of, thread, terminate):
    steps = later(run("true")), Call("wait", {"cell_id": "1", "terminate": terminate}), Say("Done.")
    async with agent.session(**thread, permissions="allow") as session:
        driver = await session.driver()
        events = await agent.events(agent.script("Wait for it.", *steps), session)
        assert await session.driver() is driver
    assert len(of(ToolCall, events)) == (0 if terminate else 1) and not was_stopped(events)


async def test_an_interrupt_ends_a_script(agent, of):
    config = agent.home / ".codex/config.toml"
    config.write_text(config.read_text().replace("features = {", "features = { code_mode_interrupt = false,"))
    source = f"await yield_control(); try {{ {run('touch began; sleep 20')} }} finally {{ {run('touch late')} }}"
    prompt = agent.script("Start it.", Code(source), Call("wait", {"cell_id": "1"}))
    async with agent.session(**UNASKED) as session:
        async with session.stream(prompt) as turn:
            await agent.wait_for_file("began")
        events = await agent.events(agent.script("Go on.", SLOWLY), session)
    assert (turn.result.status, events[-1].result.text) == ("cancelled", SLOWLY.text)
    assert not of(ToolCall, events) and not (agent.project / "late").exists()


async def test_each_process_of_a_conversation_ends_with_its_script(agent, of):
    async with agent.session(**UNASKED) as session:
        for prompt in ("Start one.", "Start two.", "Start three."):
            assert was_stopped(await agent.events(agent.script(prompt, later(run("touch late")), Say("On.")), session))
        events = await agent.events(agent.script("Go on.", SLOWLY), session)
    assert not of(ToolCall, events) and not of(Notice, events) and not (agent.project / "late").exists()


async def test_on_a_resumed_thread_a_script_with_a_long_output_is_found(agent):
    resume = (await agent.run("Hello.")).session_id
    head = '// @exec: {"max_output_tokens": 2000000}'
    script = Code(f"{head}\ntext('x '.repeat(1e6)); await yield_control(); {pause(9)}")
    assert was_stopped(await agent.events(agent.script("Start it.", script, Say("Started.")), resume=resume))


@pytest.mark.real
async def test_on_a_resumed_thread_a_script_that_ends_with_a_long_output_is_over(agent):
    resume = (await agent.run("Hello.")).session_id
    steps = later("text('x '.repeat(1e6))"), Call("wait", {"cell_id": "1", "max_tokens": 2_000_000}), Say("Done.")
    events = await agent.events(agent.script("Wait for it.", *steps), resume=resume)
    (rollout,) = agent.home.glob(".codex/sessions/*/*/*/*.jsonl")
    assert max(map(len, rollout.read_bytes().splitlines())) > 1024 * 1024 and not was_stopped(events)


@pytest.mark.real
@pytest.mark.parametrize("damage", ["gone", "stale"])
async def test_a_rollout_that_does_not_show_the_turn_ends_the_process(agent, of, damage):
    resume = (await agent.run("Hello.")).session_id
    (rollout,) = agent.home.glob(".codex/sessions/*/*/*/*.jsonl")
    async with agent.session(resume=resume, **UNASKED) as session:
        await session.run("Hello again.")
        moved = rollout.rename(agent.home / "moved")  # Codex writes on to the file that it has open.
        if damage == "stale":
            rollout.write_bytes(moved.read_bytes())
        first = await agent.events(agent.script("Start it.", later(run("touch late"), 4), Say("Started.")), session)
        moved.replace(rollout)
        second = await agent.events(agent.script("Go on.", SLOWLY), session)
    assert any("could not be read" in notice.message for notice in of(Notice, first))
    assert (first[-1].result.text, second[-1].result.text) == ("Started.", SLOWLY.text)
    assert not of(ToolCall, second) and not (agent.project / "late").exists()


@pytest.mark.replay
async def test_a_recording_from_before_rollouts_were_read_keeps_its_process(agent, of, transcripts, tmp_path):
    lines = (transcripts / "a_subagent_that_leaves_no_script_costs_no_process-resumed.jsonl").read_text().splitlines()
    older = [line for line in lines if "hagicode/scriptsChecked" not in line]
    assert len(older) == len(lines) - 2
    (path := tmp_path / "older.jsonl").write_text("\n".join(older))
    with agent.replaying(path):
        events = await agent.events("Delegate.", resume=(await agent.run("Hello.")).session_id, **UNASKED)
    assert events[-1].result.text == "Delegated." and not of(Notice, events)


async def test_on_a_resumed_thread_a_scripts_waiting_request_is_withdrawn(agent, of):
    resume = (await agent.run("Hello.")).session_id
    prompt = agent.script("Start it.", later(run("touch late"), 0), SLOWLY)
    events = await agent.events(prompt, resume=resume, on_permission=defer)
    assert [resolved.outcome for resolved in of(RequestResolved, events)] == ["withdrawn"]
    assert was_stopped(events) and not of(WorkSnapshot, events) and not (agent.project / "late").exists()


async def test_a_call_in_the_midst_of_the_answer_does_not_cut_it(agent, of, speech):
    events = await agent.events(agent.script("Both.", later(run("true"), 1.2), SLOWLY), **UNASKED)
    kinds = [type(event) for event in events if isinstance(event, TextDelta | ToolCall)]
    assert TextDelta in kinds[: kinds.index(ToolCall)]
    assert events[-1].result.text == speech(events) == SLOWLY.text


async def test_input_to_a_command_is_a_call(agent, of):
    def write(text):
        return f"await tools.write_stdin({{session_id: load('shell'), chars: {json.dumps(text)}}});"

    start = f"store('shell', ({run('sh', tty=True, yield_time_ms=300)}).session_id);"
    async with agent.session(permissions="allow") as session:
        first = await agent.events(agent.script("Open.", Code(start + write("touch a\n")), Say("Open.")), session)
        second = await agent.events(agent.script("Type.", Code(write("touch b\n")), Say("Typed.")), session)
    shell, *typed = of(ToolCall, first + second)
    assert [(call.name, call.kind, call.input) for call in typed] == [
        ("write_stdin", "execute", {"stdin": f"touch {name}\n", "call_id": shell.id}) for name in "ab"
    ]
    assert not was_stopped(first + second) and not any(result.is_error for result in of(ToolResult, first + second))
    assert not agent.is_real or (agent.project / "b").exists()


async def test_a_subagent_is_a_call_and_its_script_ends_with_the_turn(agent, of, speech, thread):
    task = agent.script("Help me.", later(run("touch late"), 5), Say("Helped."))
    spawn = Call("collaboration/spawn_agent", {"message": task, "task_name": "help", "fork_turns": "none"})
    prompt = agent.script("Delegate.", spawn, Call("collaboration/wait_agent"), Say("Delegated."))
    events = await agent.events(prompt, **thread, **UNASKED)
    call = of(ToolCall, events)[0]
    assert (call.name, speech(events, call.id), events[-1].result.text) == ("spawnAgent", "Helped.", "Delegated.")
    assert was_stopped(events)


async def test_a_subagent_that_leaves_no_script_costs_no_process(agent, of, thread):
    task = agent.script("Help me.", Code(run("true")), Say("Helped."))
    spawn = Call("collaboration/spawn_agent", {"message": task, "task_name": "help", "fork_turns": "none"})
    prompt = agent.script("Delegate.", spawn, Call("collaboration/wait_agent"), Say("Delegated."))
    async with agent.session(**thread, **UNASKED) as session:
        driver = await session.driver()
        events = await agent.events(prompt, session)
        assert await session.driver() is driver
    assert events[-1].result.text == "Delegated." and not of(Notice, events)


@pytest.mark.real
async def test_the_command_of_an_unfinished_script_is_stopped(agent):
    beat = agent.project / "beat"
    script = later(run("for i in $(seq 300); do echo x >> beat; sleep 0.1; done"), 0)
    async with agent.session(permissions="allow") as session:
        await session.run(agent.script("Start it.", script, SLOWLY))
        await anyio.sleep(1.5)  # The process gets a moment to save the conversation.
        size = beat.stat().st_size
        await anyio.sleep(1)
        assert beat.stat().st_size == size
