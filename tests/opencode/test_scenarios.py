"""What is particular to OpenCode, on both lines."""

import json

import anyio
import pytest

import hagicode
from hagicode import (
    Choice,
    InvalidOption,
    Notice,
    PermissionRequest,
    PlanStep,
    PlanUpdate,
    Question,
    QuestionRequest,
    TextDelta,
    ToolCall,
    ToolResult,
    ToolUpdate,
    TurnFailed,
    Unrecognized,
)
from hagicode_testing import Call, Fail, Say

pytestmark = pytest.mark.anyio

BEAT = "i=0; while [ $i -lt 600 ]; do echo x >> beat; i=$((i+1)); sleep 0.1; done"


@pytest.fixture
def anyio_backend():
    """The conformance suite covers trio."""
    return "asyncio"


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


async def assert_beat_stopped(agent):
    if agent.is_real:
        size = (agent.project / "beat").stat().st_size
        await anyio.sleep(1)
        assert (agent.project / "beat").stat().st_size == size


class BothLines:
    provider = "opencode"

    async def test_a_subagent_asks(self, agent):
        job = agent.script("Do the side job.", agent.shell("touch made"), Say("Child done."))
        events = await agent.events(agent.script("Delegate.", agent.subagent(job), Say("Parent done.")))
        delegation, inner = of(ToolCall, events)
        (asked,) = of(PermissionRequest, events)
        assert (asked.parent_id, asked.tool_call_id, asked.kind) == (delegation.id, inner.id, "execute")
        assert "".join(delta.text for delta in of(TextDelta, events) if delta.parent_id) == "Child done."
        result = events[-1].result
        assert (result.text, result.usage.output_tokens, result.usage.cost) == ("Parent done.", 28, None)
        assert not (agent.project / "made").exists() and not of(Unrecognized, events)

    async def test_stop_reaches_a_subagent(self, agent):
        job = agent.script("Do the side job.", agent.shell(BEAT), Say("Too late."))
        async with agent.session(permissions="allow") as session:
            async with session.stream(agent.script("Delegate.", agent.subagent(job), Say("Too late."))) as turn:
                await agent.wait_for_file("beat")
            assert turn.result.status == "cancelled"
            await assert_beat_stopped(agent)

    async def test_the_users_denials_hold(self, agent, configure):
        configure(permission={"bash": {"*": "allow", "touch forbidden": "deny"}})
        job = agent.script("Do the side job.", agent.shell("touch forbidden"), Say("Child done."))
        steps = agent.shell("touch forbidden"), agent.subagent(job), agent.shell("touch fine"), Say("Done.")
        events = await agent.events(agent.script("Try.", *steps), on_permission=lambda request: True)
        assert [request.input["command"] for request in of(PermissionRequest, events)] == ["touch fine"]
        assert [outcome.is_error for outcome in of(ToolResult, events)] == [True, True, False, False]
        assert not (agent.project / "forbidden").exists()

    async def test_resume_with_stricter_permissions(self, agent):
        first = await agent.run(agent.script("Begin.", Say("Begun.")), permissions="allow")
        prompt = agent.script("Make it.", agent.shell("touch made"), Say("Done."))
        assert len(of(PermissionRequest, await agent.events(prompt, resume=first.session_id))) == 1
        assert not (agent.project / "made").exists()
        with pytest.raises(InvalidOption, match="belongs to"):
            await agent.run("Never sent.", resume=first.session_id, cwd=agent.home)

    async def test_edits_leave_its_settings_alone(self, agent):
        steps = agent.write("opencode.json", "{}"), agent.write(".opencode/plugin/x.js", ""), Say("Done.")
        events = await agent.events(agent.script("Configure.", *steps), permissions="edits")
        assert [outcome.is_error for outcome in of(ToolResult, events)] == [True, True]
        assert of(PermissionRequest, events)[0].paths == (str(agent.project / "opencode.json"),)

    async def test_several_answers_and_free_text(self, agent):
        question = Question("Which fruit?", "Fruit", (Choice("Fig", "soft"), Choice("Pear", "firm")), multi_select=True)
        prompt = agent.script("Ask me.", agent.ask(question), Say("{result}"))
        events = await agent.events(prompt, on_question=lambda request: {"Which fruit?": ["Pear", "a quince"]})
        assert of(QuestionRequest, events)[0].questions == (question,)
        assert "Pear, a quince" in events[-1].result.text

    async def test_a_failing_command_and_a_retry(self, agent):
        prompt = agent.script("Try.", Fail(500, times=1), agent.shell("echo oops; exit 3"), Say("Done."))
        events = await agent.events(prompt, permissions="allow")
        assert [(notice.kind, "500" in notice.message) for notice in of(Notice, events)] == [("retry", True)]
        assert [(outcome.is_error, "oops" in outcome.output) for outcome in of(ToolResult, events)] == [(True, True)]
        assert events[-1].result.status == "completed"

    async def test_unknown_model(self, agent):
        with pytest.raises(TurnFailed, match="offline/absent") as failure:
            await agent.run("Hello.", model="offline/absent")
        assert failure.value.result.error.kind == "model" and "    at " not in str(failure.value)

    async def test_agent_and_variant(self, agent, configure):
        provider = json.loads(agent.offline.files[".config/opencode/opencode.json"])["provider"]
        provider["offline"]["models"]["other"]["variants"] = {"deep": {"reasoningEffort": "high"}}
        configure(provider=provider, agent={"poet": {"mode": "primary", "prompt": "Answer in verse."}})
        prompt = agent.script("Begin.", Say("Begun."))
        assert (await agent.run(prompt, agent="poet", model="offline/other", variant="deep")).text == "Begun."
        if agent.is_real:
            assert "Answer in verse." in agent.model.requests[-1].text
            assert agent.model.requests[-1].body["reasoning_effort"] == "high"

    async def test_unknown_agent(self, agent):
        with pytest.raises(InvalidOption, match=r"no agent 'absent'.*build"):
            await agent.run("Never sent.", agent="absent")

    async def test_mcp_asks_and_a_broken_server_is_named(self, agent):
        servers = {"demo": agent.echo_server(), "broken": {"command": "false"}}
        prompt = agent.script("Use it.", agent.mcp("demo", "echo", {"text": "marco"}), Say("Done."))
        events = await agent.events(prompt, mcp_servers=servers)
        assert [(asked.mcp_server, asked.input) for asked in of(PermissionRequest, events)] == [
            ("demo", {"text": "marco"})
        ]
        assert ["'broken' is not connected" in notice.message for notice in of(Notice, events)] == [True]

    @pytest.mark.real
    async def test_host_tools(self, agent):
        pytest.importorskip("hagicode_tools")

        def double(number: int) -> int:
            """Doubles a number."""
            return 2 * number

        prompt = agent.script("Double it.", agent.mcp("hagicode", "double", {"number": 21}), Say("{result}"))
        assert (await agent.run(prompt, tools=[double])).text == "42"

    @pytest.mark.real
    async def test_stop_at_once(self, agent):
        prompt = agent.script("Make it.", Say("Slowly does it.", delay=1), agent.shell("touch made"))
        async with agent.session(permissions="allow") as session:
            for pause in (0.01, 0.03, 0.1):
                async with session.stream(prompt) as turn:
                    await anyio.sleep(pause)
                assert turn.result.status == "cancelled"
                assert (await session.run(agent.script("Now this.", Say("Fresh.")))).text == "Fresh."


class TestLine2(BothLines):
    command = "opencode"

    async def test_an_id_in_use_is_refused(self, agent):
        await agent.run(agent.script("Begin.", Say("Begun.")), session_id="ses_mine")
        with pytest.raises(InvalidOption, match="`resume`"):
            await agent.run("Never sent.", session_id="ses_mine")

    async def test_stop_ends_background_work(self, agent):
        detach = Call("shell", {"command": BEAT, "background": True})
        prompt = agent.script("Start.", detach, agent.shell("sleep 0.3; touch waiting; sleep 60"), Say("Too late."))
        async with agent.session(permissions="allow") as session:
            async with session.stream(prompt) as turn:
                await agent.wait_for_file("waiting")
            assert turn.result.status == "cancelled"
            await assert_beat_stopped(agent)
            assert len(agent.model.requests) == (2 if agent.is_real else 0)

    async def test_background_work_is_not_the_next_answer(self, agent):
        detach = Call("shell", {"command": "sleep 1; echo job-is-over", "background": True})
        agent.script("job-is-over", agent.shell("touch woken; sleep 1"), Say("Unasked."))
        async with agent.session(permissions="allow") as session:
            first = await agent.events(agent.script("Start.", detach, Say("Started.")), session)
            assert ["Background work" in notice.message for notice in of(Notice, first)] == [True]
            await agent.wait_for_file("woken")
            second = await agent.events(agent.script("Now this.", Say("Fresh.")), session)
        assert (second[-1].result.text, second[-1].result.usage.output_tokens) == ("Fresh.", 7)
        assert not of(ToolResult, second)

    async def test_edits_end_where_the_agent_moves_away(self, agent):
        (agent.home / "elsewhere").mkdir()
        move = Call("execute", {"code": 'return await tools.opencode.session_move({directory: "../elsewhere"})'})
        prompt = agent.script("Move.", move, Call("write", {"path": "made", "content": "x"}), Say("Done."))
        events = await agent.events(prompt, permissions="edits", on_permission=lambda request: request.kind != "edit")
        assert of(PermissionRequest, events)[-1].paths == (str(agent.home / "elsewhere/made"),)
        assert of(ToolResult, events)[-1].is_error and not (agent.home / "elsewhere/made").exists()


class TestLine1(BothLines):
    command = "opencode1"

    async def test_plan_and_live_output(self, agent):
        todos = [{"content": "Look", "status": "in_progress", "priority": "high"}]
        steps = Call("todowrite", {"todos": todos}), agent.shell("echo one; sleep 0.5; echo two"), Say("Done.")
        events = await agent.events(agent.script("Plan.", *steps), permissions="allow")
        assert of(PlanUpdate, events) == [PlanUpdate((PlanStep("Look", "in_progress"),))]
        assert "".join(update.output for update in of(ToolUpdate, events)) == "one\ntwo\n"

    async def test_a_subagent_that_would_not_ask(self, agent, configure):
        configure(agent={"general": {"permission": {"bash": "allow"}}})
        job = agent.script("Do the side job.", agent.shell("touch made"), Say("Child done."))
        prompt = agent.script("Delegate.", agent.subagent(job), Say("Done."))
        assert [asked.command for asked in of(PermissionRequest, await agent.events(prompt))] == ["touch made"]
        events = await agent.events(prompt, env={"OPENCODE_PURE": "1"})
        assert [(asked.tool, asked.kind) for asked in of(PermissionRequest, events)] == [("task", "execute")]
        assert not (agent.project / "made").exists()

    async def test_interrupt_while_a_question_waits(self, agent):
        prompt = agent.script("Ask me.", agent.ask(Question("Sure?", "Check", (Choice("Yes", "go"),))), Say("Late."))
        async with agent.session(on_question=hagicode.defer) as session:
            async with session.stream(prompt) as turn:
                async for event in turn:
                    if isinstance(event, QuestionRequest):
                        break
            assert turn.result.status == "cancelled"
            assert (await session.run(agent.script("Now this.", Say("Fresh.")))).text == "Fresh."
