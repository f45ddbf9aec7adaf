import anyio
import attrs
import pytest

from hagicode import Notice, PermissionRequest, TextDelta, WorkSnapshot
from hagicode.plugin import hookimpl
from hagicode_testing import Call, Say

PROVIDER = "claude-code"
pytestmark = pytest.mark.anyio


class WithoutStateFrames:
    """Makes the real CLI behave as builds do that predate its state frames."""

    @hookimpl(wrapper=True)
    def build_command(self):
        command = yield
        return attrs.evolve(command, env={**command.env, "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": None})


builds = pytest.mark.parametrize("plugins", [[], [WithoutStateFrames()]], ids=["current", "stateless"])


def in_background(command, **more):
    return Call("Bash", {"command": command, "run_in_background": True, **more})


def snapshots(events):
    return [event.items for event in events if isinstance(event, WorkSnapshot)]


@builds
async def test_a_subagent_is_awaited(agent, plugins):
    task = agent.script("Do the side job.", agent.shell("touch by-subagent"), Say("side job done", delay=0.4))
    prompt = agent.script("Delegate.", agent.subagent(task), Say("Launched."), Say("All finished."))
    events = await agent.events(prompt, permissions="allow", plugins=plugins)

    result = events[-1].result
    assert (result.status, result.text) == ("completed", "All finished.")
    assert "".join(e.text for e in events if isinstance(e, TextDelta) and e.parent_id) == "side job done"
    assert all(e.parent_id for e in events if isinstance(e, PermissionRequest) and e.tool == "Bash")
    (first,), (last,) = snapshots(events)[0], snapshots(events)[-1]
    assert (first.kind, first.title, first.status, first.blocking) == ("subagent", "helper", "running", True)
    assert (last.status, last.blocking, last.summary) == ("completed", False, "side job done")
    assert result.usage.output_tokens == 5 * 7 and result.usage.cost > 0


@builds
async def test_a_command_is_awaited(agent, plugins):
    prompt = agent.script("Build.", in_background("sleep 1; echo built"), Say("Waiting."), Say("Built."))
    async with agent.session(permissions="allow", plugins=plugins) as session:
        events = await agent.events(prompt, session)
        assert (await session.run(agent.script("And next?", Say("Next.")))).text == "Next."

    assert events[-1].result.text == "Built."
    (item,) = snapshots(events)[-1]
    assert (item.kind, item.command, item.status) == ("command", "sleep 1; echo built", "completed")
    assert item.deadline_at - item.started_at == pytest.approx(1800)


async def test_a_monitor_is_awaited_for_its_own_timeout_and_the_grace(agent):
    monitor = Call("Monitor", {"description": "ticks", "command": "sleep 1; echo tick; sleep 1", "timeout_ms": 30000})
    steps = [Call("ToolSearch", {"query": "select:Monitor"}), monitor, Say("Armed."), Say("Tick."), Say("Over.")]
    events = await agent.events(agent.script("Watch.", *steps), permissions="allow", background_grace=5)

    (item,) = snapshots(events)[-1]
    assert (item.kind, item.status, events[-1].result.text) == ("monitor", "completed", "Over.")
    assert item.deadline_at - item.started_at == pytest.approx(35)


async def test_a_subagents_own_command_is_awaited(agent):
    task = agent.script("Build aside.", in_background("sleep 2"), Say("I wait."), Say("Built aside."))
    prompt = agent.script("Delegate.", agent.subagent(task), *[Say("So far.")] * 2, Say("All finished."))
    events = await agent.events(prompt, permissions="allow")

    subagent, command = snapshots(events)[-1]
    assert (command.parent_id, command.status, subagent.summary) == (subagent.id, "completed", "Built aside.")
    assert command.deadline_at - command.started_at == pytest.approx(1200)
    assert events[-1].result.text == "All finished."


@pytest.mark.parametrize("limit", ["background_command_timeout", "subagent_timeout", "subagent_work_timeout"])
async def test_each_wait_is_bounded(agent, limit):
    start = {
        "background_command_timeout": in_background("sleep 300"),
        "subagent_timeout": agent.subagent(agent.script("Dawdle.", Say("slow", delay=30))),
        "subagent_work_timeout": agent.subagent(agent.script("Serve.", in_background("sleep 300"), Say("I wait."))),
    }[limit]
    prompt = agent.script("Start it.", start, *[Say("Started.")] * 3)
    seconds = 4 if agent.is_real else 0.3
    async with agent.session(permissions="allow", notification_timeout=seconds, **{limit: seconds}) as session:
        events = await agent.events(prompt, session)
        assert (await session.run(agent.script("And next?", Say("Next.")))).text == "Next."

    assert (events[-1].result.status, events[-1].result.text) == ("completed", "Started.")
    assert any(isinstance(event, Notice) and "past its limit" in event.message for event in events)
    assert snapshots(events)[-1][-1].status == "stopped"


async def test_work_that_ends_between_turns_is_not_the_next_answer(agent):
    job = in_background("until [ -e go ]; do sleep 0.1; done; touch ended")
    prompt = agent.script("Serve.", job, Say("Serving."), Say("stray ", repeat=10, delay=0.2))
    async with agent.session(permissions="allow", background_command_timeout=0) as session:
        assert (await session.run(prompt)).text == "Serving."
        (agent.project / "go").touch()
        await agent.wait_for_file("ended")
        events = await agent.events(agent.script("And next?", Say("Next.")), session)

    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == "Next."
    assert events[-1].result.usage.output_tokens == 7


@pytest.mark.parametrize("own_work", [None, "ends_first", "ends_last"])
async def test_earlier_work_that_ends_during_the_answer_does_not_replace_it(agent, own_work):
    serve = agent.script("Serve.", in_background("until [ -e go ]; do sleep 0.1; done"), Say("Serving."))
    answer, stray, own = Say("The answer.", delay=2), Say("stray"), Say("Own work done.")
    later = agent.shell("(sleep 2; touch go) >/dev/null 2>&1 &")
    steps = {
        None: [later, answer, stray],
        "ends_first": [later, in_background("sleep 0.7", timeout=30000), answer, own, stray],
        "ends_last": [in_background("sleep 0.7; touch go; sleep 0.8", timeout=30000), answer, stray, own],
    }[own_work]
    async with agent.session(permissions="allow", background_command_timeout=0) as session:
        await session.run(serve)
        events = await agent.events(agent.script("And next?", *steps), session)

    said = ["The answer.", *([own.text] if own_work else [])]
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == "".join(said)
    assert (events[-1].result.text, events[-1].result.stop_reason) == (said[-1], "end")
    assert events[-1].result.usage.output_tokens == 7 * len(steps)


async def test_an_interrupt_ends_background_commands(agent):
    (agent.project / "beat.sh").write_text("while [ -e beat.sh ]; do echo x >> beat; sleep 0.1; done\n")
    prompt = agent.script("Serve.", in_background("sh beat.sh"), Say("Serving."))
    async with agent.session(permissions="allow") as session:
        async with session.stream(prompt) as turn:
            await agent.wait_for_file("beat")
        await anyio.sleep(0.3 if agent.is_real else 0)
        size = (agent.project / "beat").stat().st_size
        await anyio.sleep(0.5 if agent.is_real else 0)
        assert (turn.result.status, (agent.project / "beat").stat().st_size) == ("cancelled", size)
