"""Every RPC command, and what the bridge adds."""

import json

import anyio
import pytest

import hagicode
from hagicode_pi import BlockingPiClient, PiClient, PiConfig, PiError, SessionFile
from hagicode_testing import Fail, Recall, Say

PROVIDER = "pi"
pytestmark = pytest.mark.anyio


async def test_state_and_models(agent):
    settings = (agent.home / ".pi/agent/settings.json").read_bytes()
    async with agent.session(scoped_models=["scripted/scripted", "scripted/other:low"]) as session:
        pi = PiClient(session)
        state = await pi.get_state()
        assert (state["sessionId"], state["model"]["id"], state["messageCount"]) == (session.id, "scripted", 0)
        assert {model["id"] for model in await pi.get_available_models()} == {"scripted", "other"}
        assert [scoped["model"]["id"] for scoped in await pi.get_scoped_models()] == ["scripted", "other"]
        cycle = await pi.cycle_model()
        assert (cycle["model"]["id"], cycle["thinkingLevel"], cycle["isScoped"]) == ("other", "low", True)
        assert (await pi.set_model("scripted", "scripted"))["id"] == "scripted"
        with pytest.raises(PiError, match="Model not found"):
            await pi.set_model("scripted", "imaginary")
        assert {"off", "high"} <= set(await pi.get_available_thinking_levels())
        await pi.set_thinking_level("medium")
        assert await pi.cycle_thinking_level() == "high"
        with pytest.raises(hagicode.InvalidOption, match="minimal"):
            await pi.set_thinking_level("deep")
        with pytest.raises(PiError, match="Unknown command"):
            await pi.request("teleport")
        assert "hagicode-bridge" not in [command["name"] for command in await pi.get_commands()]
    assert (agent.home / ".pi/agent/settings.json").read_bytes() == settings
    with pytest.raises(hagicode.UsageError, match="closed"):
        await pi.get_state()


def test_the_blocking_client(agent):
    with hagicode.sync.open_session("pi", **agent.options()) as session:
        pi = PiClient(session)
        assert isinstance(pi, BlockingPiClient)
        assert pi.prompt(agent.script("Greet me.", Say("Hello."))).text == pi.get_last_assistant_text() == "Hello."
        assert pi.bash("echo 42", exclude_from_context=True)["output"] == "42\n"
        with pytest.raises(PiError, match="Unknown command"):
            pi.request("teleport")
    with pytest.raises(hagicode.UsageError, match="closed"):
        pi.get_state()
    assert {name for name in dir(PiClient) if name[0] != "_"} <= set(dir(pi))


async def test_the_commands_that_write_settings(agent):
    async with agent.session() as session:
        pi = PiClient(session)
        await pi.set_steering_mode("all")
        await pi.set_follow_up_mode("all")
        await pi.set_auto_compaction(False)
        await pi.set_auto_retry(False)
        state = await pi.get_state()
        assert (state["steeringMode"], state["followUpMode"], state["autoCompactionEnabled"]) == ("all", "all", False)
    if agent.is_real:
        stored = PiConfig(agent.project, agent_dir=agent.home / ".pi/agent").settings()
        assert (stored["steeringMode"], stored["followUpMode"]) == ("all", "all")
        assert stored["compaction"]["enabled"] is stored["retry"]["enabled"] is False


async def test_queue_and_abort(agent):
    async with agent.session(on_permission=hagicode.defer) as session:
        pi = PiClient(session)
        await pi.steer("Left.")
        await pi.follow_up("Right.")
        assert await pi.clear_queue() == {"steering": ["Left."], "followUp": ["Right."]}

        async with session.stream(agent.script("Work.", agent.shell("true"), Say("First."))) as turn:
            async for event in turn:
                if isinstance(event, hagicode.PermissionRequest):
                    await pi.follow_up(agent.script("And then?", Say("Second.")))
                    await session.answer(event.id, True)
        assert turn.result.text == await pi.get_last_assistant_text() == "Second."

        async with session.stream(agent.script("Work again.", agent.shell("true"), Say("Too late."))) as turn:
            async for event in turn:
                if isinstance(event, hagicode.PermissionRequest):
                    await pi.abort()
        assert turn.result.status == "cancelled"


async def test_abort_retry(agent):
    PiConfig(agent_dir=agent.home / ".pi/agent").update_settings({"retry": {"baseDelayMs": 60_000}})
    async with agent.session() as session, session.stream(agent.script("Stumble.", Fail(503))) as turn:
        async for event in turn:
            if isinstance(event, hagicode.Notice):
                await PiClient(session).abort_retry()
    assert turn.result.error.kind == "model" and "503" in turn.result.error.message


async def test_bash(agent):
    async with agent.session() as session:
        pi = PiClient(session)
        result = await pi.bash("echo code-$((6*7)); exit 3")
        assert (result["output"], result["exitCode"]) == ("code-42\n", 3)
        await pi.bash("echo hidden-$((6*7))", exclude_from_context=True)
        assert (await pi.prompt(agent.script("Recall.", Recall("hidden-42|code-42$")))).text == "NOT-FOUND"
        assert (await pi.prompt(agent.script("Once more.", Recall("code-42")))).text == "code-42"

        async def stop():
            await agent.wait_for_file("begun")
            await pi.abort_bash()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(stop)
            assert (await pi.bash("touch begun; sleep 30"))["cancelled"]


async def test_sessions(agent, compact_early):
    async with agent.session() as session:
        pi = PiClient(session)
        for word in ("One", "Two"):
            await pi.prompt(agent.script(f"{word}?", Say(f"{word}.")))
        await pi.set_session_name("Counting")
        original, stats = await pi.get_state(), await pi.get_session_stats()
        assert (original["sessionName"], stats["userMessages"], stats["tokens"]["output"]) == ("Counting", 2, 14)
        spoken = [message["role"] for message in await pi.get_messages() if message["role"] != "system"]
        assert spoken == ["user", "assistant"] * 2
        points, entries, tree = await pi.get_fork_messages(), await pi.get_entries(), await pi.get_tree()
        assert [point["text"] for point in points] == ["One?", "Two?"]
        assert tree["tree"][0]["entry"] == entries["entries"][0] and tree["leafId"] == entries["leafId"]
        assert (await pi.get_entries(since=entries["entries"][-2]["id"]))["entries"] == entries["entries"][-1:]
        assert await pi.export_html(agent.project / "talk.html") == str(agent.project / "talk.html")

        ids = [session.id]
        assert await pi.clone()
        ids.append(session.id)
        assert await pi.fork(points[1]["entryId"]) == {"text": "Two?", "cancelled": False}
        assert await pi.get_last_assistant_text() == "One."
        ids.append(session.id)
        assert await pi.new_session()
        assert await pi.get_last_assistant_text() is None and len({*ids, session.id}) == 4

        with pytest.raises(hagicode.InvalidOption, match="does not exist"):
            await pi.switch_session(agent.project / "gone.jsonl")
        if agent.is_real:
            assert "<html" in (agent.project / "talk.html").read_text()
            (agent.project / "saved.jsonl").symlink_to(original["sessionFile"])
        (agent.project / "saved.jsonl").touch()
        assert await pi.switch_session(agent.project / "saved.jsonl") and session.id == ids[0]
        assert (await pi.compact("Be brief."))["summary"]
        assert "compactionSummary" in [message["role"] for message in await pi.get_messages()]


async def test_bridge_actions(agent):
    async with agent.session() as session:
        pi = PiClient(session)
        await pi.set_active_tools(["read"])
        assert await pi.get_active_tools() == ["read"]
        await pi.send_message("hint", "The code is ZEBRA-7.")
        await pi.append_entry("private", {"code": "OKAPI-9"})
        assert (await pi.prompt(agent.script("The code?", Recall(r"OKAPI-9|ZEBRA-7")))).text == "ZEBRA-7"
        await pi.prompt(agent.script("A dead end: LEMUR-3.", Say("Noted.")))

        dead_end = (await pi.get_fork_messages())[-1]["entryId"]
        await pi.set_label(dead_end, "abandoned")
        assert await pi.navigate_tree(dead_end)
        assert (await pi.prompt(agent.script("Any lemur?", Recall("LEMUR-3")))).text == "NOT-FOUND"
        entries = (await pi.get_entries())["entries"]
        assert [entry["data"] for entry in entries if entry["type"] == "custom"] == [{"code": "OKAPI-9"}]
        assert await pi.call("ctx.sessionManager.getLabel", dead_end) == "abandoned"
        with pytest.raises(PiError, match=r"has no pi\.levitate"):
            await pi.call("pi.levitate")
        await pi.wait_for_idle()
    if agent.is_real:
        assert [tool["function"]["name"] for tool in agent.model.requests[0].body["tools"]] == ["read"]


@pytest.mark.real
async def test_the_rest_of_the_extension_api(agent):
    async with agent.session(base_prompt="You are a mole.") as session:
        pi = PiClient(session)
        assert (await pi.get_system_prompt()).startswith("You are a mole.")
        assert (await pi.call("pi.exec", "echo", ["hi"]))["stdout"] == "hi\n"
        assert (await pi.call("ctx.getContextUsage"))["contextWindow"] > 0
        assert "anthropic" in {model["provider"] for model in await pi.call("ctx.modelRegistry.getAll")}
        await pi.reload()
        assert {"grep", "ask_user_question"} <= {tool["name"] for tool in await pi.get_all_tools()}
        await pi.register_provider("scripted", {"apiKey": "a-passing-key"})
        await pi.prompt("Hello.")
    assert agent.model.requests[-1].headers["authorization"] == "Bearer a-passing-key"


@pytest.mark.real
async def test_cancelling_bash_ends_the_command(agent):
    async with agent.session() as session:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(PiClient(session).bash, "touch begun; sleep 3; touch late")
            await agent.wait_for_file("begun")
            tasks.cancel_scope.cancel()
        await anyio.sleep(4)
        assert not (agent.project / "late").exists()


@pytest.mark.real
@pytest.mark.smoke
async def test_pi_resumes_a_file_that_we_branched(agent, compact_early):
    async with agent.session() as session:
        pi = PiClient(session)
        await pi.prompt(agent.script("One?", Fail(503, times=1), Say("One.")))
        await pi.prompt(agent.script("Two?", Say("Two.")))
        await pi.compact()
        await pi.bash("echo hi")
        await pi.prompt(agent.script("Three?", Fail(503, times=1), Say("Three.")))
        await pi.prompt(agent.script("A dead end: LEMUR-3.", Say("Noted.")))
        path, seen_by_pi = (await pi.get_state())["sessionFile"], await pi.get_messages()
        dead_end = (await pi.get_fork_messages())[-1]["entryId"]
    file = SessionFile(path)
    assert {"compaction", "context_edit"} <= {entry["type"] for entry in file.entries}
    assert file.context().messages == seen_by_pi

    file.branch(file.entry(dead_end)["parentId"], summary="That led nowhere.")
    file.set_label(file.append_message("The code is ZEBRA-7."), "code")
    file.append_message({"role": "assistant", "content": "Understood."})
    file.append("custom_message", customType="hint", content="Be kind.", display=True)
    file.append("from_the_future", payload=[1])
    file.set_name("Grafted")
    for grafted in (file, file.fork()):
        async with agent.session(resume=grafted.id) as session:
            pi = PiClient(session)
            assert await pi.get_messages() == grafted.context().messages
            assert (await pi.get_state())["sessionName"] == "Grafted"
            assert (await pi.prompt(agent.script("The code?", Recall("LEMUR-3|ZEBRA-7")))).text == "ZEBRA-7"


@pytest.mark.real
async def test_pi_reads_old_and_new_files_as_we_do(agent):
    time = "2025-01-02T03:04:05.678Z"
    said = [{"role": "user", "content": word, "timestamp": 1} for word in ("dropped", "kept")]
    hook = {"role": "hookMessage", "customType": "x", "content": "hooked", "display": True, "timestamp": 1}
    lines = [
        {"type": "session", "id": "old", "cwd": str(agent.project)},
        *({"type": "message", "message": message} for message in said),
        {"type": "compaction", "summary": "Earlier.", "firstKeptEntryIndex": 2, "tokensBefore": 5},
        {"type": "message", "message": hook},
    ]
    old = agent.project / "old.jsonl"
    old.write_text("".join(json.dumps({**line, "timestamp": time}) + "\n" for line in lines))
    new = SessionFile.create(agent.project, agent_dir=agent.home / ".pi/agent")
    new.append_message("Hello.")
    for file, resume in ((SessionFile(old), str(old)), (new, new.id)):
        async with agent.session(resume=resume) as session:
            assert await PiClient(session).get_messages() == file.context().messages != []
    async with agent.session() as session:
        pi = PiClient(session)
        assert await pi.switch_session(new.path) and await pi.get_messages() == new.context().messages
