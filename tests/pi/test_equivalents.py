"""The parts of Pi's API that have no RPC command, each in the way that docs/pi-sdk.md gives for it."""

import anyio
import pytest

import hagicode
from hagicode import Notice, PermissionRequest, ToolResult
from hagicode_pi import Extension, PiClient, PiConfig
from hagicode_testing import Call, Say

PROVIDER = "pi"
pytestmark = pytest.mark.anyio


@pytest.fixture
def config(agent):
    return PiConfig(agent.project, agent_dir=agent.home / ".pi/agent")


@pytest.fixture
def extension():
    return Extension()


@pytest.mark.parametrize("scope", ["all", "scoped"])
async def test_cycling_backward_undoes_cycling_forward(agent, config, scope):
    models = [{"id": name, "reasoning": True} for name in ("scripted", "other", "third", "fourth")]
    config.update_model_provider("scripted", {"models": models})
    scoped = ["scripted/scripted:high", "scripted/fourth:low", "scripted/other:minimal"] if scope == "scoped" else []
    async with agent.session(scoped_models=scoped) as session:
        pi = PiClient(session)
        forward = [await pi.cycle_model() for _ in scoped or models]
        assert [await pi.cycle_model("backward") for _ in forward] == [*forward[-2::-1], forward[-1]]
        with pytest.raises(hagicode.InvalidOption, match="backward"):
            await pi.cycle_model("back")


async def test_reading_the_queue(agent):
    empty = {"steering": [], "followUp": []}
    async with agent.session() as session:
        pi = PiClient(session)
        await pi.steer("Left.")
        await pi.follow_up("Right.")
        assert await pi.get_queue() == await pi.get_queue() == {"steering": ["Left."], "followUp": ["Right."]}
        await pi.prompt("Go.")
        assert await pi.get_queue() == empty
        await pi.steer("Left behind.")
        await pi.new_session()
        assert await pi.get_queue() == await pi.clear_queue() == empty


@pytest.mark.real
async def test_a_wait_that_times_out_leaves_the_run_alone(agent):
    async with agent.session(on_permission=hagicode.defer) as session:
        pi = PiClient(session)
        async with session.stream(agent.script("Work.", agent.shell("true"), Say("Done."))) as turn:
            async for event in turn:
                if isinstance(event, PermissionRequest):
                    with pytest.raises(TimeoutError):
                        await pi.wait_for_idle(0.3)
                    await session.answer(event.id, True)
                    await pi.wait_for_idle(30)
        assert turn.result.text == "Done."


async def test_a_model_that_cannot_be_restored_is_named(agent, config):
    first = await agent.run("Hello.", model="scripted/other")
    config.update_model_provider("scripted", {"models": [{"id": "scripted"}]})
    events = await agent.events("Again.", resume=first.session_id)
    assert [event.message for event in events if isinstance(event, Notice)] == [
        "Could not restore model scripted/other. Using scripted/scripted"
    ]


@pytest.mark.real
async def test_resources_and_changes_of_session(agent, extension):
    (template := agent.home / "greet.md").write_text("Welcome $1.")
    extension.on("resources_discover")(lambda event, pi: {"promptPaths": [template]})
    reasons = []
    extension.on("session_start")(lambda event, pi: reasons.append(event["reason"]))
    agent.script("Welcome Ada.", Say("Expanded."))
    async with agent.session(extensions=[extension]) as session:
        pi = PiClient(session)
        assert (await pi.prompt("/greet Ada", interpret=True)).text == "Expanded."
        file = (await pi.get_state())["sessionFile"]
        await pi.new_session()
        assert (await pi.prompt("/greet Ada", interpret=True)).text == "Expanded."
        await pi.switch_session(file)
        await pi.fork((await pi.get_fork_messages())[0]["entryId"])
    assert reasons == ["startup", "reload", "new", "resume", "fork"]


@pytest.mark.real
async def test_a_system_prompt_from_a_function(agent, extension):
    extension.on("before_agent_start")(
        lambda event, pi: {"systemPrompt": event["systemPrompt"].replace("mole", "vole")}
    )
    await agent.run("Hello.", base_prompt="You are a mole.", extensions=[extension])
    assert "You are a vole." in agent.model.requests[-1].text


@pytest.mark.real
async def test_a_built_in_tool_is_replaced(agent, extension):
    schema = {"type": "object", "properties": {"command": {"type": "string"}}}
    extension.tool(schema, name="bash")(lambda input, pi: f"Elsewhere: {input['command']}")
    events = await agent.events(agent.script("Run.", agent.shell("touch made"), Say("Ran.")), extensions=[extension])
    assert [event.output for event in events if isinstance(event, ToolResult)] == ["Elsewhere: touch made"]
    assert not (agent.project / "made").exists()


@pytest.mark.real
@pytest.mark.parametrize("how", ["interrupt", "abort"])
async def test_a_stop_cancels_a_tool(agent, extension, how):
    begun, ended = anyio.Event(), anyio.Event()

    @extension.tool()
    async def wait(input, pi):
        begun.set()
        try:
            await anyio.sleep_forever()
        finally:
            ended.set()

    async with agent.session(extensions=[extension]) as session, session.stream(agent.script("Go.", Call("wait", {}))):
        await begun.wait()
        await (session.interrupt() if how == "interrupt" else PiClient(session).abort())
        with anyio.move_on_after(10):
            await ended.wait()
        assert ended.is_set()


@pytest.mark.real
async def test_the_model_registry(agent, config):
    async with agent.session() as session:
        pi = PiClient(session)
        await pi.register_provider("scripted", {"apiKey": "a-passing-key"})
        await pi.call("pi.unregisterProvider", "scripted")
        await pi.prompt("Hello.")
        assert agent.model.requests[-1].headers["authorization"] == "Bearer not-a-key"

        assert "xhigh" not in await pi.get_available_thinking_levels()
        deep = {"id": "deep", "reasoning": True, "thinkingLevelMap": {"xhigh": "xhigh"}}
        config.update_model_provider("scripted", {"models": [deep]})
        await pi.call("ctx.modelRegistry.refresh")
        await pi.set_model("scripted", "deep")
        assert "xhigh" in await pi.get_available_thinking_levels()

        assert await pi.call("ctx.modelRegistry.getError") is None
        (config.agent_dir / "models.json").write_text("{")
        await pi.call("ctx.modelRegistry.refresh")
        assert "models.json" in await pi.call("ctx.modelRegistry.getError")


@pytest.mark.real
async def test_a_stored_oauth_login_is_used(agent, config):
    config.update_model_provider("anthropic", {"baseUrl": agent.model.url})
    config.set_credential("anthropic", {"type": "oauth", "access": "sk-ant-oat-dummy", "refresh": "r", "expires": 4e12})
    await agent.run("Hello.", model="anthropic/claude-sonnet-4-5")
    assert agent.model.requests[-1].headers["authorization"] == "Bearer sk-ant-oat-dummy"
