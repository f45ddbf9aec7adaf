import json
import subprocess
import sys

import anyio
import pytest

import hagicode
from hagicode import InvalidOption, McpServer, Notice, PermissionRequest, QuestionRequest, ToolResult, WorkSnapshot
from hagicode.process import run_command
from hagicode_pi import SessionFile, list_sessions
from hagicode_testing import Call, Fail, Say

PROVIDER = "omp"
pytestmark = pytest.mark.anyio


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def offered_tools(agent):
    return {tool["function"]["name"] for tool in agent.model.requests[-1].body.get("tools") or ()}


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


def asking(*questions):
    """Each question is its text, whether it takes several answers, and its labels."""
    asked = [
        {"id": f"q{n}", "question": text, "multi": multi, "recommended": 1, "options": [{"label": x} for x in labels]}
        for n, (text, multi, *labels) in enumerate(questions)
    ]
    return Call("ask", {"questions": asked})


@pytest.mark.parametrize("options", [{"model_provider": "openai"}, {"extra_args": ["--approval-mode=yolo"]}])
def test_bad_options_are_refused_before_launch(options):
    with pytest.raises(InvalidOption):
        hagicode.sync.run("omp", "Hello", executable="no-such-program", **options)


def test_the_provider_loads_without_pis_sdk():
    code = "import sys, hagicode.plugin as p; p.load_provider('omp'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "hagicode_omp._plugin" in loaded
    assert not {"click", "yaml", "pathspec", "hagicode_pi._sdk", "hagicode_pi._files"} & set(loaded)


async def test_own_options_reach_omp_and_change_no_settings(agent):
    moved = (agent.home / ".omp/agent").rename(agent.home / "elsewhere")
    before = {file: file.read_bytes() for file in moved.glob("*.yml")}
    result = await agent.run(
        agent.script("Look around.", Say("Looked.")),
        model_provider="scripted",
        model="other",
        scoped_models=["scripted/other"],
        thinking="LOW",
        base_prompt="You are a mole.",
        system_prompt="You dig.",
        available_tools=["read", "grep"],
        agent_dir=moved,
        session_dir="kept",
    )
    assert result.text == "Looked."
    if agent.is_real:
        request = agent.model.requests[-1]
        assert (request.model, request.body["reasoning_effort"]) == ("other", "low")
        assert "You are a mole." in request.text and "You dig." in request.text
        assert offered_tools(agent) == {"read", "grep", "ask"}
        assert {file: file.read_bytes() for file in before} == before
        (info,) = list_sessions(agent.project, session_dir=agent.project / "kept")
        context = SessionFile(info.path).context()
        assert (info.id, context.model) == (result.session_id, ("scripted", "other"))
        assert [message["role"] for message in context.messages] == ["user", "assistant"]


@pytest.mark.smoke
async def test_python_tool_alone(agent):
    def explode() -> str:
        """Always fails."""
        raise RuntimeError("boom")

    prompt = agent.script("Add them.", Call("explode"), Call("add", {"a": 40, "b": 2}), Say("It is {result}."))
    events = await agent.events(prompt, tools=[add, explode], available_tools=[], no_session=True)
    assert [outcome.is_error for outcome in of(ToolResult, events)] == [True, False]
    assert events[-1].result.text == "It is 42."
    if agent.is_real:
        assert offered_tools(agent) == {"add", "explode"} and not list(agent.home.rglob("sessions/*/*.jsonl"))


async def test_kinds_of_questions(agent):
    answers = {"Size?": "Large", "Name?": "Bartholomew", "Toppings?": ["Ham", "Olives"]}
    size, name = ("Size?", False, "Small", "Large"), ("Name?", False, "Al", "Bo")
    toppings, skipped = ("Toppings?", True, "Ham", "Egg", "Olives"), ("Tip?", False, "Yes", "No")
    prompt = agent.script("Order.", asking(toppings), asking(size, toppings, name, skipped), Say("Ordered."))

    def answer(request):
        return {question.text: answers[question.text] for question in request.questions if question.text in answers}

    events = await agent.events(prompt, on_question=answer)
    assert [len(request.questions) for request in of(QuestionRequest, events)] == [1, 4]
    one, several = (outcome.output for outcome in of(ToolResult, events))
    assert one == "User selected: Ham, Olives"
    assert several.split("\n")[1:4] == ["q0: Large", 'q1: "Ham, Olives"', 'q2: "Bartholomew"'] and "declined" in several


async def test_edits_are_judged_by_the_file_that_omp_opens(agent):
    config = agent.home / ".omp/agent/config.yml"
    config.write_text(json.dumps({**json.loads(config.read_text()), "edit": {"mode": "replace"}}))
    for file in (agent.project / "in.txt", agent.home / "out.txt"):
        file.write_text("old\n")
    steps = [
        Call("edit", {"path": path, "old_string": "old", "new_string": "new"}) for path in ("in.txt", "../out.txt")
    ]
    steps += [Call("write", {"path": path, "content": "new"}) for path in (":../out.txt", ".omp/config.yml")]
    events = await agent.events(agent.script("Change them.", *steps, Say("Done.")), permissions="edits")
    assert [resolved.outcome for resolved in of(hagicode.RequestResolved, events)] == ["allowed", *["denied"] * 3]
    assert [request.tool_call_id for request in of(PermissionRequest, events)] == [r.id for r in of(ToolResult, events)]
    if agent.is_real:
        assert ((agent.project / "in.txt").read_text(), (agent.home / "out.txt").read_text()) == ("new\n", "old\n")


@pytest.mark.parametrize("mode", ["hashline", "patch", "apply_patch"])
async def test_an_edit_that_moves_a_file_is_asked_about(agent, mode):
    """OMP's dialog names only the source."""
    config = agent.home / ".omp/agent/config.yml"
    config.write_text(json.dumps({**json.loads(config.read_text()), "edit": {"mode": mode}}))
    (agent.project / "in.txt").write_text("old\n")
    diff = "@@\n-old\n+new\n"
    patch = f"*** Begin Patch\n*** Update File: in.txt\n%s{diff}*** End Patch\n"
    inputs = {
        "hashline": [{"input": f"[in.txt#ABCD]\n{line}\n"} for line in ("MV ../out.txt", "PUT 1.=1:\n+new")],
        "patch": [{"path": "in.txt", "edits": [{"diff": diff, **more}]} for more in ({"rename": "../out.txt"}, {})],
        "apply_patch": [{"input": patch % line} for line in ("*** Move to: ../out.txt\n", "")],
    }[mode]
    prompt = agent.script("Move it.", *(Call("edit", input) for input in inputs), Say("Done."))
    events = await agent.events(prompt, permissions="edits")
    assert [resolved.outcome for resolved in of(hagicode.RequestResolved, events)] == ["denied", "allowed"]
    assert not (agent.home / "out.txt").exists()


async def test_a_path_that_only_mentions_a_python_tool_is_asked_about(agent):
    steps = Call("write", {"path": "../xd://add/../../out.txt", "content": "x"}), Say("Done.")
    events = await agent.events(agent.script("Write it.", *steps), tools=[add])
    assert [(request.tool, request.mcp_server) for request in of(PermissionRequest, events)] == [("write", None)]
    assert of(ToolResult, events)[0].is_error and not (agent.home / "out.txt").exists()


async def test_edits_reach_neither_past_a_link_nor_files_that_name_commands(agent):
    (agent.home / "far").mkdir()
    (agent.project / "link").symlink_to(agent.home / "far")
    paths = [f"{agent.project}/link/../out.txt", "bunfig.toml", "lsp.json", "in.txt"]
    steps = [Call("write", {"path": path, "content": "x"}) for path in paths]
    events = await agent.events(agent.script("Write them.", *steps, Say("Done.")), permissions="edits")
    assert [resolved.outcome for resolved in of(hagicode.RequestResolved, events)] == [*["denied"] * 3, "allowed"]
    assert not (agent.home / "out.txt").exists()


@pytest.mark.parametrize("mode", ["patch", "apply_patch"])
async def test_an_edit_of_a_missing_file_is_asked_about_unless_it_creates_it(agent, mode):
    """OMP would take the file of that name in .omp."""
    config = agent.home / ".omp/agent/config.yml"
    config.write_text(json.dumps({**json.loads(config.read_text()), "edit": {"mode": mode}}))
    (agent.project / ".omp").mkdir()
    (agent.project / ".omp/rules.txt").write_text("old\n")
    changes = [{"diff": "@@\n-old\n+new\n"}, {"op": "create", "diff": "new\n"}]
    patches = ["Update File: rules.txt\n@@\n-old\n+new", "Add File: rules.txt\n+new"]
    inputs = {
        "patch": [{"path": "rules.txt", "edits": [change]} for change in changes],
        "apply_patch": [{"input": f"*** Begin Patch\n*** {patch}\n*** End Patch\n"} for patch in patches],
    }[mode]
    prompt = agent.script("Change it.", *(Call("edit", input) for input in inputs), Say("Done."))
    events = await agent.events(prompt, permissions="edits")
    assert [outcome.is_error for outcome in of(ToolResult, events)] == [True, False]
    assert (agent.project / ".omp/rules.txt").read_text() == "old\n"


async def test_a_background_job_is_awaited(agent):
    agent.script("bg_1 has completed", Say("Woke."))
    job = Call("bash", {"command": "sleep 3; echo late", "async": True})
    events = await agent.events(agent.script("Start it.", job, Say("Started.")), permissions="allow")
    assert [[item.status for item in work.items] for work in of(WorkSnapshot, events)] == [["running"], ["completed"]]
    assert events[-1].result.text == "Woke."


async def test_an_interrupt_ends_a_background_job(agent):
    job = Call(
        "bash", {"command": "sleep 1; touch waiting; while :; do echo x >> beat; sleep 0.1; done", "async": True}
    )
    async with agent.session(permissions="allow") as session:
        async with session.stream(agent.script("Start it.", job, Say("Started."))) as turn:
            await agent.wait_for_file("waiting")
        assert turn.result.status == "cancelled"
        if agent.is_real:
            size = (agent.project / "beat").stat().st_size
            await anyio.sleep(1)
            assert (agent.project / "beat").stat().st_size == size
        assert (await session.run(agent.script("Something new.", Say("Fresh.")))).text == "Fresh."


async def test_a_plan_a_command_and_another_extensions_dialogs(agent):
    (agent.project / "theirs.js").write_text("""export default (omp) => omp.registerCommand("probe", {
        async handler(_, {ui}) { const got = [await ui.select("S", ["a"]), await ui.confirm("C", "?"),
        await ui.input("I"), await ui.editor("E")]; ui.notify(JSON.stringify(got), "warning"); }});""")
    plan = Call("todo", {"op": "init", "list": [{"phase": "Work", "items": ["Dig"]}]})
    finish = Call("todo", {"op": "done", "task": "Dig"})
    async with agent.session(extension_paths=["theirs.js"]) as session:
        async with session.stream("/probe", interpret=True) as turn:
            assert [event.message async for event in turn if isinstance(event, Notice)] == ["[null,false,null,null]"]
        assert "scripted" in (await session.run("/model", interpret=True)).text
        events = await agent.events(agent.script("Plan.", plan, finish, Say("Dug.")), session)
    assert [update.steps[0].status for update in of(hagicode.PlanUpdate, events)] == ["in_progress", "completed"]
    assert not of(hagicode.Unrecognized, events)


@pytest.mark.real
async def test_a_retry(agent):
    result = await agent.run(agent.script("Stumble.", Fail(503, times=1), Say("Up again.")))
    assert result.text == "Up again."


@pytest.mark.real
async def test_an_interrupt_at_once(agent):
    async with agent.session(permissions="allow") as session:
        async with session.stream(agent.script("Begin.", agent.shell("sleep 2; touch made"), Say("Too late."))) as turn:
            await anyio.sleep(0.01)
        await anyio.sleep(6)
        assert turn.result.status == "cancelled" and not (agent.project / "made").exists()
        assert (await session.run(agent.script("Something new.", Say("Fresh.")))).text == "Fresh."


@pytest.mark.real
async def test_a_frame_of_more_than_a_mebibyte(agent):
    def measure(text: str) -> int:
        """Counts characters."""
        return len(text)

    prompt = agent.script("Measure it.", Call("measure", {"text": "漢 word " * 130_000}), Say("Done."))
    assert of(ToolResult, await agent.events(prompt, tools=[measure]))[0].output == str(7 * 130_000)


@pytest.mark.real
async def test_mcp_values_stay_literal_and_out_of_commands(agent):
    echo, values = agent.echo_server(), {"A": "!touch ran", "B": "${HOME}", "C": "HOME", "D": "KEY4711"}
    script = 'printf "%s|" "$A" "$B" "${C}" "$D" > seen; exec "$@"'
    server = McpServer(command="sh", args=["-c", script, "sh", echo.command, *echo.args], env=values)
    by_device = Call("write", {"path": "xd://mcp__my_demo_echo", "content": '{"text": "x"}'})
    prompt = agent.script("Echo.", agent.shell("env > inherited"), by_device, Say("{result}"))
    events = await agent.events(prompt, mcp_servers={"My-Demo": server}, permissions="allow")
    _, request = of(PermissionRequest, events)
    assert (events[-1].result.text, request.kind, request.mcp_server) == ("echoed-x", "other", "My-Demo")
    assert (agent.project / "seen").read_text() == "!touch ran|${HOME}|HOME|KEY4711|"
    inherited = (agent.project / "inherited").read_text()
    assert "HOME=" in inherited and not any(values[name] in inherited for name in "ABD")


async def test_an_mcp_value_that_omp_would_trim_is_refused():
    server = McpServer(command="server", env={"PASSWORD": "!private "})
    with pytest.raises(hagicode.InvalidOption, match="end of PASSWORD") as refusal:
        await hagicode.run("omp", "Never sent.", mcp_servers={"demo": server}, executable=sys.executable)
    assert "private" not in str(refusal.value)


@pytest.mark.real
@pytest.mark.parametrize("flags", [["--session-id", "mine"], ["--no-approve"]])
async def test_omp_lacks_these_flags_of_pi(agent, flags):
    env = agent.options()["env"]
    result = await run_command(
        [agent.executable, "--mode", "rpc", *flags], env=env, inherit_env=False, cwd=agent.project
    )
    assert result.exit_code == 2 and flags[0] in result.stderr
