"""The server's side of the protocol, on a stand-in agent whose prompts are lists of steps."""

import json
import os
import signal
import subprocess
from pathlib import Path

import anyio
import pytest
from acp import RequestError
from acp.schema import TextContentBlock

STAND_IN = Path(__file__).parents[1] / "console/stand_in"
REQUEST = {"type": "permission.request", "id": "r", "tool_call_id": None, "tool": "Bash", "kind": "execute"}


@pytest.fixture
def env(tmp_path_factory):
    return {**os.environ, "PYTHONPATH": str(STAND_IN), "XDG_STATE_HOME": str(tmp_path_factory.mktemp("state"))}


@pytest.fixture
async def play(editor, env, tmp_path):
    async with editor.connect(["puppet"], env) as server:
        id = (await server.new_session(cwd=str(tmp_path), mcp_servers=[])).session_id

        def play(*steps):
            return server.prompt(session_id=id, prompt=[TextContentBlock(type="text", text=json.dumps(steps))])

        play.server, play.id = server, id
        yield play


def is_gone(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


async def until(is_so):
    with anyio.fail_after(20):
        while not is_so():
            await anyio.sleep(0.01)


@pytest.mark.anyio
async def test_it_advertises_only_what_the_provider_can_do(editor, play):
    able = editor.hello.agent_capabilities
    assert not able.load_session and able.session_capabilities.list is None
    with pytest.raises(RequestError) as refused:
        await play.server.list_sessions()
    assert refused.value.code == -32601


@pytest.mark.anyio
async def test_each_hunk_is_a_diff_and_a_plan_is_a_plan(editor, play, tmp_path):
    diff = "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n same\n--- old\n+new\n"
    diff += "@@ -9 +9 @@\n-end\n\\ No newline at end of file\n+end\n"
    editor.choices = ["allow"]
    edit = REQUEST | {"kind": "edit", "paths": ["f"], "changes": [{"path": "f", "diff": diff}]}
    await play({"type": "plan.update", "steps": [{"text": "Edit", "status": "in_progress"}]}, edit, "Done.")
    hunks = [(item.old_text, item.new_text) for item in editor.asked[0].content]
    assert hunks == [("same\n-- old\n", "same\nnew\n"), ("end", "end\n")]
    assert [(entry.content, entry.status) for entry in editor.updates[0].entries] == [("Edit", "in_progress")]


@pytest.mark.anyio
async def test_cancel_ends_a_turn_that_waits_for_an_approval(editor, play):
    async def wait():
        replies.append(await play(REQUEST, "Never."))

    replies = []
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(wait)
        await until(lambda: editor.asked)
        with pytest.raises(RequestError, match="under way"):
            await play("Too early.")
        await play.server.cancel(session_id=play.id)
    assert (replies[0].stop_reason, (await play("Next.")).stop_reason) == ("cancelled", "end_turn")


@pytest.mark.anyio
async def test_a_crash_is_an_error_and_the_session_goes_on(editor, play):
    with pytest.raises(RequestError, match="crashed"):
        await play({"python": "os._exit(9)"})
    assert (await play("Back.")).stop_reason == "end_turn" and editor.said() == "Back."


@pytest.mark.anyio
@pytest.mark.parametrize("how", [0, signal.SIGTERM, 9], ids=["stdin", "term", "kill"])
async def test_the_agent_ends_with_the_server(editor, play, tmp_path, how):
    async def work():
        with pytest.raises((RequestError, ConnectionError)):
            await play({"job": 100})

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(work)
        await until((tmp_path / "pid").exists)
        {0: editor.process.stdin.close, signal.SIGTERM: editor.process.terminate, 9: editor.process.kill}[how]()
        with anyio.fail_after(15):
            status = await editor.process.wait()
        assert how == 9 or status == (how and 128 + how)
    await until(lambda: is_gone(int((tmp_path / "pid").read_text())))


def test_bad_input_gets_an_error_and_the_server_goes_on(program, env):
    calls = [("session/new", {"cwd": "relative"}), ("session/prompt", {"sessionId": "none"}), ("initialize", {})]
    lines = ["{cut", "[1]", *(json.dumps({"id": 1, "method": method, "params": given}) for method, given in calls)]
    with subprocess.Popen([program, "acp", "puppet"], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        codes = []
        for line in lines:
            server.stdin.write(line.encode() + b"\r\n")
            server.stdin.flush()
            codes.append(json.loads(server.stdout.readline()).get("error", {}).get("code"))
    assert codes == [-32700, -32600, -32602, -32002, None]


def test_the_client_chooses_the_conversation(program, env):
    done = subprocess.run(
        [program, "acp", "puppet", "--resume", "x"], env=env, capture_output=True, text=True, input=""
    )
    assert (done.returncode, done.stdout) == (2, "") and "leave out `resume`" in done.stderr


@pytest.mark.anyio
async def test_void_text_and_an_unknown_stop_reason_are_in_meta(editor, play):
    reply = await play({"type": "text.discarded", "text": "void"}, "Whole.")
    assert editor.updates[0].field_meta == {"hagicode": {"discarded": "void"}}
    assert (reply.stop_reason, reply.field_meta) == ("end_turn", {"hagicode": {"stopReason": None}})
