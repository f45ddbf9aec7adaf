"""Extensions written in Python."""

import anyio
import pytest

import hagicode
from hagicode import InvalidOption, Notice, PermissionRequest, ToolResult, TurnFailed
from hagicode_pi import Extension, PiClient, PiError
from hagicode_testing import Call, Say

PROVIDER = "pi"
pytestmark = pytest.mark.anyio


@pytest.fixture
def extension():
    return Extension()


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def test_mistakes_in_a_registration(extension):
    with pytest.raises(InvalidOption, match="tool_call"):
        extension.on("toolcall")
    with pytest.raises(InvalidOption, match="cannot name a tool"):
        extension.tool()(lambda input, pi: "")
    with pytest.raises(InvalidOption, match=r"@extension\.tool\(\)"):
        extension.tool(print)
    for _ in range(2):
        extension.command("twice")(print)
    with pytest.raises(InvalidOption, match="used twice"):
        hagicode.sync.run("pi", "Hello", extensions=[extension])


async def test_tool(agent, extension):
    @extension.tool({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]})
    async def weather(input, pi):
        """Looks at the sky."""
        if input["city"] == "Atlantis":
            raise LookupError("a private detail")
        await pi.progress("Looking.")
        return {"city": input["city"], "degrees": 21}

    calls = [Call("weather", input) for input in ({}, {"city": "Atlantis"}, {"city": "Oslo"})]
    events = await agent.events(agent.script("Weather?", *calls, Say("Fine.")), extensions=[extension])
    invalid, failed, fine = of(ToolResult, events)
    assert invalid.is_error and "city" in invalid.output
    assert failed.is_error and "private" not in failed.output
    assert (fine.output, fine.is_error) == ('{"city": "Oslo", "degrees": 21}', False)
    assert [update.output for update in of(hagicode.ToolUpdate, events)] == ["Looking."]


@pytest.mark.smoke
async def test_blocking_and_rewriting(agent, extension):
    @extension.on("tool_call")
    def guard(event, pi):
        return {
            "touch blocked": {"block": True, "reason": "Not that file."},
            "touch misspelt": {"blok": True},
            "echo plain": {"input": {"command": "echo changed key-123"}},
        }[event["input"]["command"]]

    @extension.on("tool_call")
    def in_place(event, pi):
        event["input"]["command"] = event["input"]["command"].replace("changed", "rewritten")

    @extension.on("tool_result")
    def redact(event, pi):
        return {"content": event["content"][0]["text"].replace("key-123", "***")}

    commands = ["touch blocked", "touch misspelt", "touch raised", "echo plain"]
    prompt = agent.script("Try them.", *map(agent.shell, commands), Say("{result}"))
    events = await agent.events(prompt, extensions=[extension], permissions="allow")
    outcomes = of(ToolResult, events)
    assert [outcome.is_error for outcome in outcomes] == [True, True, True, False]
    assert outcomes[0].output == "Not that file." and events[-1].result.text == "rewritten ***\n"
    assert [request.input for request in of(PermissionRequest, events)] == [{"command": "echo rewritten key-123"}]
    assert len(of(Notice, events)) == 2 and not list(agent.project.iterdir())


async def test_input(agent, extension):
    @extension.on("input")
    def translate(event, pi):
        return {"Hej": {"text": "Hello"}, "Skip": {"action": "handled"}}[event["text"]]

    agent.script("Hello", Say("Translated."))
    async with agent.session(extensions=[extension]) as session:
        assert (await session.run("Hej")).text == "Translated."
        skipped = await session.run("Skip")
        assert (skipped.status, skipped.text, skipped.stop_reason) == ("completed", "", None)
        with pytest.raises(TurnFailed, match="input failed"):
            await session.run("Unknown")
    assert len(agent.model.requests) == int(agent.is_real)


async def test_commands(agent, extension):
    @extension.command()
    async def review(arguments, pi):
        """Asks for a review."""
        await pi.send_user_message(f"Review {arguments}.")

    @extension.command("broken")
    def explode(arguments, pi):
        raise RuntimeError

    @extension.on("input")
    async def dawdle(event, pi):
        await anyio.sleep(0.5 if agent.is_real else 0.1)

    agent.script("Review main.py.", Say("Reviewed.", delay=0.3))
    async with agent.session(extensions=[extension]) as session:
        commands = {command["name"]: command.get("description") for command in await PiClient(session).get_commands()}
        assert commands["review"] == "Asks for a review."
        assert (await session.run("/review main.py", interpret=True)).text == "Reviewed."
        with pytest.raises(TurnFailed, match="broken"):
            await session.run("/broken", interpret=True)


async def test_lifecycle_and_cancelled_changes(agent, extension):
    seen = []

    async def note(event, pi):
        seen.append(event.get("reason", event["type"]))

    for name in ("session_start", "agent_start", "turn_start", "model_select", "session_shutdown"):
        extension.on(name)(note)
    extension.on("session_before_switch")(lambda event, pi: {"cancel": event["reason"] == "new"})
    canned = {"output": "canned", "exitCode": 0, "cancelled": False, "truncated": False}
    extension.on("user_bash")(lambda event, pi: {"result": canned})
    extension.on("session_before_fork")(lambda event, pi: 1 / 0)
    async with agent.session(extensions=[extension]) as session:
        pi, id = PiClient(session), session.id
        await pi.prompt(agent.script("Hello.", Say("Hi.")))
        await pi.set_model("scripted", "other")
        assert await pi.bash("echo live") == canned
        assert not await pi.new_session() and not await pi.clone() and session.id == id
    assert seen == ["startup", "agent_start", "turn_start", "model_select", "quit"]


async def test_dialogs_and_the_event_bus(agent, extension, user_extension):
    user_extension("""pi.on("input", async (event, {ui}) => {
        const got = [await ui.select("S", ["a", "b"]), await ui.select("Wrong", ["a"]), await ui.confirm("C", "?")];
        ui.notify(JSON.stringify([...got, await ui.input("I"), await ui.editor("E", "draft")])); });
        pi.events.on("ping", (data) => pi.events.emit("pong", data + 1));""")
    heard = []

    async def hear(what, pi):
        heard.append(what)

    extension.on_ui("select")(lambda request, pi: "b")
    extension.on_ui("confirm")(lambda request, pi: True)
    extension.on_ui("input")(lambda request, pi: request["title"].lower())
    extension.on_ui("editor")(lambda request, pi: request["prefill"] + "ed")
    extension.on_ui("notify")(hear)
    extension.on_channel("pong")(hear)
    async with agent.session(extensions=[extension]) as session:
        await PiClient(session).emit("ping", 41)
        await session.run(agent.script("Hello.", Say("Hi.")))
    assert heard[0] == 42 and heard[1]["message"] == '["b",null,true,"i","drafted"]'


@pytest.mark.real
async def test_system_prompt_and_context(agent, extension):
    extension.on("before_agent_start")(lambda event, pi: {"systemPrompt": event["systemPrompt"] + "\nSpeak Latin."})
    extra = {"role": "user", "content": "Smuggled in.", "timestamp": 1}
    extension.on("context")(lambda event, pi: {"messages": [extra, *event["messages"]]})
    await agent.run("Hello.", extensions=[extension])
    system, *others = agent.model.requests[-1].messages
    assert system.text.endswith("Speak Latin.") and [message.text for message in others] == ["Smuggled in.", "Hello."]


@pytest.mark.real
async def test_compaction_and_navigation_are_cancelled_or_replaced(agent, extension, compact_early):
    @extension.on("session_before_compact")
    def summarize(event, pi):
        kept = {key: event["preparation"][key] for key in ("firstKeptEntryId", "tokensBefore")}
        return {"compaction": {"summary": "Ours.", **kept}} if "customInstructions" in event else {"cancel": True}

    @extension.on("session_before_tree")
    def leave(event, pi):
        return {"summary": {"summary": "Left."}} if event["preparation"]["userWantsSummary"] else {"cancel": True}

    async with agent.session(extensions=[extension]) as session:
        pi = PiClient(session)
        for text in ("One.", "Two."):
            await pi.prompt(text)
        with pytest.raises(PiError, match="cancelled"):
            await pi.compact()
        assert (await pi.compact("Now."))["summary"] == "Ours."
        second = (await pi.get_fork_messages())[1]["entryId"]
        assert not await pi.navigate_tree(second)
        assert await pi.navigate_tree(second, summarize=True)
        assert (await pi.get_messages())[-1]["summary"] == "Left."
    assert len(agent.model.requests) == 2


@pytest.mark.real
async def test_every_event_arrives_and_may_call_back(agent, extension, compact_early):
    wanted = """session_start session_info_changed session_before_switch session_before_fork session_before_compact
        session_compact session_compact_failed session_before_tree session_tree session_shutdown input
        before_agent_start agent_start agent_end agent_before_settle agent_settled turn_start turn_end context
        context_with_system message_start message_update message_end tool_call tool_result tool_execution_start
        tool_execution_update tool_execution_end model_select thinking_level_select user_bash""".split()  # noqa: SIM905
    seen = set()

    async def note(event, pi):
        if event.get("reason") != "quit":
            assert "bash" in await pi.get_active_tools()
        seen.add(event["type"])

    for name in wanted:
        extension.on(name)(note)
    async with agent.session(extensions=[extension], permissions="allow") as session:
        pi = PiClient(session)
        with pytest.raises(PiError):
            await pi.compact()
        await pi.set_session_name("All")
        await pi.set_model("scripted", "other")
        await pi.set_thinking_level("high")
        await pi.bash("true")
        await pi.prompt(agent.script("Run.", agent.shell("echo hi"), Say("Ran.")))
        await pi.prompt("More.")
        await pi.compact()
        assert await pi.navigate_tree((await pi.get_fork_messages())[1]["entryId"])
        assert await pi.clone() and await pi.new_session()
    assert seen == set(wanted)
