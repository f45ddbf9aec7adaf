"""What a request says, and what becomes of its answer."""

import base64
import json
import random
import shutil

import pytest

import hagicode
from hagicode import Deny, PermissionRequest, ToolCall, ToolResult
from hagicode_testing import Call, Code, Say

PROVIDER = "codex"
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="


async def test_an_old_answer_approves_nothing_after_an_eviction(agent):
    """Codex counts its requests from 0 in each process."""
    options = agent.options(on_permission=hagicode.defer)
    async with hagicode.Pool(max_sessions=1) as pool:
        async with pool.session("codex", key="chat", **options) as session:
            async with session.stream(agent.script("Look.", agent.shell("ls"), Say("Looked."))) as turn:
                async for event in turn:
                    if isinstance(event, PermissionRequest):
                        assert await session.answer(old := event.id, True)
            first_driver = await session.driver()
        async with pool.session("codex", key="other", **options) as session:
            await session.run("Hello.")
        async with pool.session("codex", key="chat", **options) as session:
            assert await session.driver() is not first_driver
            async with session.stream(agent.script("Harm.", agent.shell("touch harm"), Say("Tried."))) as second:
                async for event in second:
                    if isinstance(event, PermissionRequest):
                        assert not await session.answer(old, True)
                        assert await session.answer(event.id, False)
    assert second.result.session_id == turn.result.session_id and not (agent.project / "harm").exists()


@pytest.mark.real
async def test_any_command_comes_back_as_written(agent, of, default_model):
    chance, pieces = random.Random(14), [*"'\"\\$`!^ \n\t#*~=a-é漢;", "'\\''", "\\\n", "token=$(id)sk-" + "a" * 30]
    commands = [
        "ls",
        "x" * 100_000 + "'",
        *("".join(chance.choices(pieces, k=chance.randint(1, 12))) for _ in range(80)),
    ]
    script = Code(f"for (const cmd of {json.dumps(commands)}) await tools.exec_command({{cmd}}).catch(() => 0)")
    events = await agent.events(agent.script("Try them.", script, Say("Tried.")))
    assert [request.command for request in of(PermissionRequest, events)] == commands


@pytest.mark.real
async def test_a_shell_that_is_not_the_systems_stays_in_sight(agent, of):
    (agent.project / "bin").mkdir()
    shutil.copy("/bin/sh", agent.project / "bin/zsh")
    ways = [{"shell": "sh", "login": False, "workdir": "bin"}, {"shell": "bin/zsh"}]
    prompt = agent.script("Run.", *(Call("exec_command", {"cmd": "ls -a", **way}) for way in ways), Say("Ran."))
    options = agent.options()
    options["env"]["PATH"] = f"{agent.project}/bin:{options['env']['PATH']}"  # As with a virtual environment.
    async with hagicode.open_session("codex", **options) as session:
        requests = of(PermissionRequest, await agent.events(prompt, session))
    assert [(request.command, request.cwd) for request in requests] == [
        ("ls -a", f"{agent.project}/bin"),
        (f"{agent.project}/bin/zsh -c 'ls -a'", str(agent.project)),
    ]


async def test_a_patch_that_moves_and_deletes(agent, of, default_model):
    for name in ("a", "gone"):
        (agent.project / name).write_text("old\n")
    patch = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n-old\n+new\n*** Delete File: gone\n*** End Patch"
    events = await agent.events(agent.script("Do.", Code(f"await tools.apply_patch({json.dumps(patch)})"), Say("No.")))
    (call,), (request,) = of(ToolCall, events), of(PermissionRequest, events)
    assert call.paths == request.paths == tuple(str(agent.project / name) for name in ("a", "b", "gone"))
    assert call.changes == request.changes
    assert [change.diff for change in request.changes] == [
        "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n",
        "--- a/gone\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-old\n",
    ]


async def test_an_image_is_read_unasked_unless_a_plugin_decides(agent, of, judge):
    (picture := agent.home / "outside.png").write_bytes(base64.b64decode(PNG))
    prompt = agent.script("Look.", Call("view_image", {"path": str(picture)}), Say("Seen."))
    assert not of(ToolCall, await agent.events(prompt, plugins=[judge()]))
    assert not any("input_image" in json.dumps(request.body["input"]) for request in agent.model.requests)
    events = await agent.events(prompt)
    assert [(call.kind, call.paths) for call in of(ToolCall, events)] == [("read", (str(picture),))]
    assert not of(PermissionRequest, events) and not of(ToolResult, events)[0].is_error


@pytest.mark.parametrize("who", ["agent", "subagent"])
async def test_the_model_is_told_why(agent, of, who):
    steps = agent.shell("touch made"), agent.write("made", "x"), Say("Stopped.")
    if who == "subagent":
        steps = agent.subagent(agent.script("Help me.", *steps)), Say("Stopped.")
    events = await agent.events(agent.script("Try.", *steps), on_permission=lambda asked: Deny(f"No {asked.tool}."))
    assert [result.is_error for result in of(ToolResult, events)].count(True) == 2
    if agent.is_real:
        told = [request.messages[-1].text for request in agent.model.requests if "No shell." in request.text]
        assert [text.split(": ")[-1] for text in told] == ['"No shell."', '"No apply_patch."']


async def test_a_subagent_that_takes_no_reason_is_still_refused(agent, of, judge, default_model):
    task = agent.script("Help me.", Code('await tools.exec_command({cmd: "touch made"})'), Say("Helped."))
    spawn = Call("collaboration/spawn_agent", {"message": task, "task_name": "help", "fork_turns": "none"})
    prompt = agent.script("Delegate.", spawn, Call("collaboration/wait_agent"), Say("Delegated."))
    events = await agent.events(prompt, permissions="allow", plugins=[judge(Deny("Not this."))])
    assert [request.command for request in of(PermissionRequest, events)] == ["touch made"]
    assert events[-1].result.text == "Delegated." and not (agent.project / "made").exists()


@pytest.mark.replay
async def test_a_released_recording_plays_beside_a_reason(agent, of, transcripts):
    with agent.replaying(transcripts.parents[1] / "workspace/stored/codex/shell_denied_without_a_handler.jsonl"):
        events = await agent.events("Make the file.", on_permission=lambda request: Deny("Not today."))
    assert [result.is_error for result in of(ToolResult, events)] == [True]
