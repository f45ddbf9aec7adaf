import json
import subprocess
import sys

import anyio
import pytest

import hagicode
from hagicode import Choice, InvalidOption, McpServer, Notice, PermissionRequest, Question, ToolResult, TurnFailed
from hagicode_pi import READ_ONLY_TOOLS, PiOptions
from hagicode_testing import Call, Fail, Say

PROVIDER = "pi"
pytestmark = pytest.mark.anyio

THEIR_TOOL = """pi.registerTool({name: "%s", label: "x", description: "Theirs.", parameters: {type: "object"},
    execute: async () => ({content: [{type: "text", text: "theirs ran"}], details: {}})});"""


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def offered_tools(agent):
    return {tool["function"]["name"] for tool in agent.model.requests[-1].body.get("tools") or ()}


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"model_provider": "openai"}, "no `model`"),
        ({"thinking": "deep"}, "off, minimal, low"),
        ({"available_tools": ["read,bash"]}, "one name"),
        ({"no_session": True, "session_dir": "x"}, "saves nothing"),
        ({"session_id": "a/b"}, "letters and digits"),
        ({"extra_args": ["--api-key=sk-1"]}, "could read it"),
        ({"extra_args": ["--no-mcp"], "mcp_servers": {"a": {"command": "a"}}}, "turn `mcp_servers` off"),
    ],
)
def test_bad_options_are_refused_before_launch(options, complaint):
    with pytest.raises(InvalidOption, match=complaint):
        hagicode.sync.run("pi-cli", "Hello", executable="no-such-program", **options)


def test_sse_is_refused():
    with pytest.raises(hagicode.Unsupported, match="SSE"):
        hagicode.sync.run(PiOptions(mcp_servers={"old": McpServer(url="http://127.0.0.1:1", type="sse")}), "Hello")


def test_the_provider_loads_without_the_sdk():
    code = "import sys, hagicode.plugin as p; p.load_provider('pi'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "hagicode_pi._plugin" in loaded
    assert not {"click", "yaml", "pathspec", "hagicode_pi._sdk", "hagicode_pi._files"} & set(loaded)


async def test_own_options_reach_pi_and_change_no_settings(agent):
    moved = (agent.home / ".pi/agent").rename(agent.home / "elsewhere")
    before = {file: file.read_bytes() for file in moved.glob("*.json")}
    result = await agent.run(
        agent.script("Look around.", Say("Looked.")),
        model_provider="scripted",
        model="other",
        thinking="HIGH",
        base_prompt="You are a mole.",
        system_prompt="You dig.",
        available_tools=READ_ONLY_TOOLS,
        excluded_tools=["ls"],
        agent_dir=moved,
        session_dir="kept",
    )
    assert result.text == "Looked."
    if agent.is_real:
        request = agent.model.requests[-1]
        assert (request.model, request.body["reasoning_effort"]) == ("other", "high")
        assert request.text.startswith("You are a mole.") and "You dig." in request.text
        assert offered_tools(agent) == {"read", "grep", "find", "ask_user_question"}
        assert len(list((agent.project / "kept").glob(f"*{result.session_id}.jsonl"))) == 1
        assert {file: file.read_bytes() for file in before} == before


async def test_no_tools_and_no_session(agent):
    result = await agent.run(agent.script("Just talk.", Say("Talk.")), available_tools=[], no_session=True)
    assert result.text == "Talk."
    if agent.is_real:
        assert offered_tools(agent) == set() and not list(agent.home.rglob("*.jsonl"))


@pytest.mark.smoke
async def test_python_tool(agent):
    def explode() -> str:
        """Always fails."""
        raise RuntimeError("boom")

    prompt = agent.script("Add them.", Call("explode"), Call("add", {"a": 40, "b": 2}), Say("It is {result}."))
    events = await agent.events(prompt, tools=[add, explode], available_tools=[])
    assert [outcome.is_error for outcome in of(ToolResult, events)] == [True, False]
    assert events[-1].result.text == "It is 42." and not of(PermissionRequest, events)


async def test_reading_asks_nothing_and_output_streams(agent):
    (agent.project / "note.txt").write_text("a note")
    steps = Call("read", {"path": "note.txt"}), agent.shell("echo one; sleep 0.5; echo two"), Say("Done.")
    events = await agent.events(agent.script("Read, then run.", *steps), permissions="allow")
    assert [request.tool for request in of(PermissionRequest, events)] == ["bash"]
    assert of(ToolResult, events)[0].output == "a note"
    assert [update.output for update in of(hagicode.ToolUpdate, events)] == ["one\n", "two\n"]


async def test_edits_are_judged_by_the_file_that_pi_opens(agent):
    (agent.project / "a/b").mkdir(parents=True)
    (agent.project / "link").symlink_to("a/b")
    paths = ["@../out.txt", f"file://{agent.home}/out.txt", "link/../../out.txt", ".pi/settings.json", "a/in.txt"]
    steps = [Call("write", {"path": path, "content": "x"}) for path in paths]
    events = await agent.events(agent.script("Write them.", *steps, Say("Done.")), permissions="edits")
    assert [outcome.is_error for outcome in of(ToolResult, events)] == [True, True, True, True, False]
    assert not (agent.home / "out.txt").exists()


async def test_several_answers_and_free_text(agent):
    question = Question("Which?", options=(Choice("Red"), Choice("Blue")), multi_select=True)
    prompt = agent.script("Ask me.", agent.ask(question), Say("{result}"))
    events = await agent.events(prompt, on_question=lambda request: {"Which?": ["Blue", "or green"]})
    assert of(hagicode.QuestionRequest, events)[0].questions == (question,)
    assert "Blue, or green" in events[-1].result.text


async def test_our_tools_step_aside_for_the_users(agent, user_extension):
    user_extension(THEIR_TOOL % "ask_user_question" + THEIR_TOOL % "add")
    asking = Call("hagicode_ask_user_question", agent.ask(Question("Tea?", options=(Choice("Yes"),))).input)
    prompt = agent.script("Use all.", asking, Call("hagicode_add", {"a": 1, "b": 2}), Call("add"), Say("Done."))
    events = await agent.events(prompt, tools=[add], on_question=lambda request: {"Tea?": "Yes"})
    answer, total, theirs = of(ToolResult, events)
    assert "Yes" in answer.output and total.output == "3"
    assert theirs.is_error and [request.tool for request in of(PermissionRequest, events)] == ["add"]
    assert any("hagicode_add" in notice.message for notice in of(Notice, events))


async def test_other_dialogs_are_cancelled(agent, user_extension):
    user_extension("""pi.on("input", async (event, {ui}) => {
        const got = [await ui.select("S", ["a"]), await ui.confirm("C", "?"), await ui.input("I")];
        got.push(await ui.editor("E")); ui.notify(JSON.stringify(got), "warning"); });""")
    events = await agent.events(agent.script("Go on.", Say("Went on.")), on_question=hagicode.defer)
    assert [notice.message for notice in of(Notice, events)] == ["[null,false,null,null]"]
    assert events[-1].result.text == "Went on."


async def test_a_dialog_as_pi_starts_is_cancelled(agent, user_extension):
    user_extension(
        """pi.on("session_start", async (_, {ui}) => ui.notify(`${await ui.confirm("C", "?")}`, "error"));"""
    )
    events = await agent.events("Hello.")
    assert [notice.message for notice in of(Notice, events)] == ["false"] and events[-1].result.text == "pong"


async def test_a_prompt_cannot_use_the_bridge(agent):
    prompt = "/hagicode-bridge " + json.dumps({"id": "x", "path": "pi.exec", "args": ["touch", ["made"]]})
    assert (await agent.run(agent.script(prompt, Say("Only text.")), interpret=True)).text == "Only text."
    assert not (agent.project / "made").exists()


async def test_retries(agent):
    async with agent.session() as session:
        events = await agent.events(agent.script("Stumble.", Fail(503, times=1), Say("Up again.")), session)
        assert [(notice.kind, notice.status) for notice in of(Notice, events)] == [("retry", 503)]
        assert events[-1].result.text == "Up again."
        events = await agent.events(agent.script("Give up.", Fail(429)), session)
        assert events[-1].result.error.kind == "rate_limit"


async def test_without_a_key(agent):
    with pytest.raises(TurnFailed) as failure:
        await agent.run("Hello.", model="anthropic/claude-sonnet-4-5")
    assert failure.value.result.error.kind == "auth"


async def test_resume_never_starts_afresh(agent):
    id = (await agent.run(agent.script("Begin.", Say("Begun.")), session_id="first-talk")).session_id
    for options in (
        {"resume": "first"},
        {"resume": id, "cwd": agent.home},
        {"resume": "gone.jsonl"},
        {"resume": id, "no_session": True},
    ):
        with pytest.raises(TurnFailed) as failure:
            await agent.run("Go on.", **options)
        assert failure.value.result.error.kind == "session_not_found", options
    with pytest.raises(InvalidOption, match="exists"):
        await agent.run("Again.", session_id=id)


async def test_an_interrupt_drops_what_was_steered(agent):
    prompt = agent.script("Wait.", agent.shell("touch waiting; sleep 30"), Say("Too late."))
    async with agent.session(permissions="allow") as session:
        async with session.stream(prompt):
            await agent.wait_for_file("waiting")
            await session.steer(agent.script("Stale advice.", Say("Stale.")))
        assert (await session.run(agent.script("Something new.", Say("Fresh.")))).text == "Fresh."
    assert not any("Stale advice." in request.text for request in agent.model.requests)


@pytest.mark.real
async def test_mcp_values_stay_literal(agent):
    value = "!touch ran $HOME ${HOME}"
    echo = agent.echo_server()
    script = 'printf %s "$VALUE" > seen; exec "$@"'
    server = McpServer(command="sh", args=["-c", script, "sh", echo.command, *echo.args], env={"VALUE": value})
    prompt = agent.script("Echo.", agent.mcp("demo", "echo", {"text": "x"}), Say("{result}"))
    events = await agent.events(prompt, mcp_servers={"demo": server}, available_tools=[], permissions="allow")
    assert events[-1].result.text == "echoed-x" and of(PermissionRequest, events)[0].mcp_server == "demo"
    assert (agent.project / "seen").read_text() == value


@pytest.mark.real
async def test_an_interrupt_ends_a_python_tool(agent):
    started, ended = anyio.Event(), anyio.Event()

    async def linger() -> str:
        """Never returns."""
        started.set()
        try:
            await anyio.sleep_forever()
        finally:
            ended.set()

    async with agent.session(tools=[linger]) as session:
        async with session.stream(agent.script("Linger.", Call("linger"), Say("Too late."))) as turn:
            await started.wait()
        assert turn.result.status == "cancelled" and ended.is_set()
        assert (await session.run(agent.script("Next.", Say("Fresh.")))).text == "Fresh."


class TestOlderPi:
    """0.73.1 sends snapshots beside its deltas, and no agent_settled."""

    command = "pi-old"

    @pytest.mark.smoke
    async def test_turns(self, agent):
        settings = (agent.home / ".pi/agent/settings.json").read_bytes()
        async with agent.session(on_permission=lambda request: True, model="scripted/other", thinking="low") as session:
            events = await agent.events(agent.script("Run.", agent.shell("echo hi"), Say("one two two")), session)
            assert "".join(delta.text for delta in of(hagicode.TextDelta, events)) == "one two two"
            assert len(of(PermissionRequest, events)) == 1 and of(ToolResult, events)[0].output == "hi\n"
            assert (await session.run(agent.script("Stumble.", Fail(503, times=3), Say("Up.")))).text == "Up."
            failed = await agent.events(agent.script("Fail.", Fail(401)), session)
            assert failed[-1].result.error.kind == "auth"
        assert (agent.home / ".pi/agent/settings.json").read_bytes() == settings

    async def test_a_steered_turn_is_stopped_with_its_process(self, agent):
        async with agent.session(permissions="allow") as session:
            async with session.stream(agent.script("Wait.", agent.shell("touch waiting; sleep 30"))) as turn:
                await agent.wait_for_file("waiting")
                await session.steer(agent.script("Stale advice.", Say("Stale.")))
            assert turn.result.status == "cancelled"
            assert (await session.run(agent.script("Something new.", Say("Fresh.")))).text == "Fresh."

    @pytest.mark.real
    @pytest.mark.parametrize("options", [{"session_id": "mine"}, {"trust_project": False}, {"excluded_tools": ["ls"]}])
    async def test_newer_options_fail_the_start(self, agent, options):
        with pytest.raises(TurnFailed, match="Unknown option"):
            await agent.run("Never sent.", **options)

    async def test_mcp_is_refused(self, agent):
        with pytest.raises(hagicode.Unsupported, match="no MCP client"):
            await agent.run("Never sent.", mcp_servers={"demo": agent.echo_server()})
