"""Cut-off, broken and unprompted replies, beyond the conformance suite's."""

import attrs
import pytest

from hagicode import Notice, TextDelta, TextDiscarded, ToolResult
from hagicode_testing import Call, Fail, Say

pytestmark = pytest.mark.anyio

FULL = 200_000
WHOLE = "It is safe to keep."
BROKEN_ONCE = Say(WHOLE, first=Say("It is safe", cut="drop")), Say(" to keep.")  # 1.x starts again; 2.x goes on.


@pytest.fixture
def anyio_backend():
    return "asyncio"


def speech(events, *, of_subagent=False):
    text = ""
    for event in events:
        if isinstance(event, TextDelta | TextDiscarded) and bool(event.parent_id) is of_subagent:
            text = text + event.text if isinstance(event, TextDelta) else text.removesuffix(event.text)
    return text


def ending(events):
    result = events[-1].result
    return result.status, result.stop_reason, result.text


def notices(events):
    return [event.kind for event in events if isinstance(event, Notice)]


class BothLines:
    provider = "opencode"

    @pytest.mark.usefixtures("reads_when_compacted")
    async def test_compaction_in_mid_turn(self, agent, small_context):
        look = attrs.evolve(agent.shell("true"), say="Looking.", tokens=FULL)
        events = await agent.events(self.after_compaction(agent, "Look first.", look), permissions="allow")
        assert (ending(events), notices(events)) == (("completed", "end", "Found it."), ["compaction"])
        assert speech(events) == "Looking.Found it."
        assert events[-1].result.usage.output_tokens == 3 * 7

    async def test_a_refused_context_is_compacted(self, agent, small_context):
        async with agent.session() as session:
            await session.run(agent.script("Begin.", Say("Begun.")))
            events = await agent.events(agent.script("Go on.", Fail(400, too_long=True, times=1), Say("On.")), session)
        assert (ending(events), speech(events), notices(events)) == (("completed", "end", "On."), "On.", ["compaction"])

    async def test_too_long_in_words_that_only_opencode_knows(self, agent):
        refusal = Fail(400, message="Please reduce the length of the messages.")
        assert ending(await agent.events(agent.script("Read it.", refusal))) == ("failed", "context_limit", "")

    async def test_mishaps_around_a_tool_call(self, agent):
        look = attrs.evolve(agent.shell("true"), say="Looking.")
        async with agent.session(permissions="allow") as session:
            cut = await agent.events(agent.script("Cut.", attrs.evolve(look, finish="length"), Say(WHOLE)), session)
            broken = await agent.events(agent.script("Break.", look, *BROKEN_ONCE), session)
        for events in (cut, broken):
            assert (ending(events), speech(events)) == (("completed", "end", WHOLE), f"Looking.{WHOLE}")

    async def test_a_subagents_mishaps_are_its_own(self, agent):
        cut_job = agent.script("Do the long job.", *[Say("It is", finish="length")] * 3)
        broken_job = agent.script("Do the shaky job.", *BROKEN_ONCE)
        async with agent.session(permissions="allow") as session:
            cut = await agent.events(agent.script("Hand over.", agent.subagent(cut_job), Say("Done.")), session)
            broken = await agent.events(agent.script("Once more.", agent.subagent(broken_job), Say("Done.")), session)
        assert ending(cut) == ending(broken) == ("completed", "end", "Done.")
        assert notices(cut) == ["warning"] or any(isinstance(event, ToolResult) and event.is_error for event in cut)
        assert speech(broken, of_subagent=True) == WHOLE

    async def test_the_agents_limit_of_steps(self, agent, configure):
        configure(agent={"build": {"steps": 3}})
        look, left = agent.shell("true"), Say("Out of steps.")
        async with agent.session(permissions="allow") as session:
            # OpenCode's order to stop counts as a reply in the script, hence the spare one.
            over = await agent.events(agent.script("Look twice.", look, look, left, left), session)
            sent = len(agent.model.requests)
            within = await agent.events(agent.script("Look once.", look, *BROKEN_ONCE), session)
        assert ending(over) == ("failed", "turn_limit", "Out of steps.")
        assert ending(within) == ("completed", "end", WHOLE)
        if agent.is_real:
            ordered = [number for number, call in enumerate(agent.model.requests, 1) if "MAXIMUM STEPS" in call.text]
            assert ordered == [sent]


class TestLine2(BothLines):
    command = "opencode"

    def after_compaction(self, agent, prompt, step):
        agent.script("- A summary.", Say("Found it."))
        return agent.script(prompt, step)

    async def test_a_failed_compaction(self, agent, small_context):
        agent.script("You MUST summarize", Say("No headings."), Say("Still none."))
        async with agent.session() as session:
            await session.run(agent.script("Fill it up.", Say("Filled.", tokens=FULL)))
            assert ending(await agent.events("And then?", session)) == ("failed", "context_limit", "")

    async def test_earlier_background_work_ends_during_the_answer(self, agent):
        job = "touch waiting; until [ -e go ]; do sleep 0.1; done; echo job-is-over"
        agent.script("job-is-over", Say("Unasked."))
        async with agent.session(permissions="allow") as session:
            await session.run(
                agent.script("Start.", Call("shell", {"command": job, "background": True}), Say("Begun."))
            )
            async with session.stream(agent.script("Now this.", Say("A slow fresh answer.", delay=0.7))) as turn:
                events = []
                async for event in turn:
                    (agent.project / "go").touch()
                    events.append(event)
            assert (ending(events), speech(events)) == (("completed", "end", text := "A slow fresh answer."), text)
            assert (await session.run(agent.script("And this.", Say("Next.")))).text == "Next."

    async def test_the_turns_own_background_work_is_answered(self, agent):
        detach = Call("shell", {"command": "sleep 1; echo job-is-over", "background": True})
        agent.script("job-is-over", Say("It passed."))
        prompt = agent.script("Start.", detach, Say("I wait for the job.", delay=0.7))
        assert ending(await agent.events(prompt, permissions="allow")) == ("completed", "end", "It passed.")


class TestLine1(BothLines):
    command = "opencode1"
    GO_ON = "Continue if you have next steps"

    def after_compaction(self, agent, prompt, step):
        agent.script(self.GO_ON, Say("Found it."))
        return agent.script(prompt, step, Say("A summary."))

    async def test_replies_after_the_answer_change_nothing(self, agent, small_context):
        cases = [
            (None, Say("Anything else?", think="Hm.", first=Say("Any", cut="drop")), ("completed", "end")),
            (None, Say("Anything", finish="length"), ("completed", "end")),
            ("length", Say("Anything else?"), ("failed", "token_limit")),
            (None, Fail(401), ("completed", "end")),
        ]
        async with agent.session() as session:
            for number, (finish, aside, expected) in enumerate(cases):
                agent.script(self.GO_ON, aside)
                prompt = agent.script(f"Fill it up, {number}.", Say("The answer.", tokens=FULL, finish=finish))
                events = await agent.events(prompt, session)
                assert (ending(events), speech(events)) == ((*expected, "The answer."), "The answer.")
                assert "compaction" in notices(events) and "thought.delta" not in {event.type for event in events}
            assert notices(events) == ["compaction", "warning"]
            assert (await session.run(agent.script("And then?", Say("The next.")))).text == "The next."

    async def test_compaction_before_a_turn(self, agent, small_context):
        """A filtered reply ends its turn at once, which leaves the compaction to the next."""
        async with agent.session() as session:
            await agent.events(agent.script("Fill it up.", Say("It is", tokens=FULL, finish="filter")), session)
            events = await agent.events(self.after_compaction(agent, "Look again.", Say("A summary.")), session)
        assert (ending(events), notices(events)) == (("completed", "end", "Found it."), ["compaction"])

    async def test_steering_is_answered_after_compaction(self, agent, small_context):
        agent.script(self.GO_ON, Say("Steered."))
        prompt = agent.script("Fill it up.", Say("A slow first answer.", tokens=FULL, delay=0.7))
        async with agent.session() as session, session.stream(prompt) as turn:
            async for event in turn:
                if event == TextDelta("A"):
                    await session.steer("Turn left.")
        assert (turn.result.stop_reason, turn.result.text) == ("end", "Steered.")
