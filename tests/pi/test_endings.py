"""What ends or replaces a reply on Pi, beyond the conformance suite."""

import json

import pytest

from hagicode import Notice, TextDelta, TextDiscarded, ToolResult
from hagicode_pi import PiClient
from hagicode_testing import Call, Fail, Say

PROVIDER = "pi"
pytestmark = pytest.mark.anyio

APIS = {"anthropic-messages": "", "openai-responses": "/v1", "google-generative-ai": "/v1beta"}
AFTER_A_SUMMARY = "</summary>"


def texts(kind, events):
    return [event.text for event in events if isinstance(event, kind)]


def ending(events):
    result = events[-1].result
    return result.status, result.stop_reason, result.text


def has_compacted(events):
    return any(isinstance(event, Notice) and event.kind == "compaction" for event in events)


def use_api(agent, api):
    file = agent.home / ".pi/agent/models.json"
    models = json.loads(file.read_text())
    models["providers"]["scripted"] |= {"api": api, "baseUrl": agent.model.url + APIS[api]}
    file.write_text(json.dumps(models))


class OnBothLines:
    async def test_broken_streams(self, agent):
        retried = Say("Whole.", first=Say("Broken", cut="drop"))
        async with agent.session(permissions="allow") as session:
            steps = Call("bash", {"command": "true"}, say="Running."), retried
            once = await agent.events(agent.script("Run it.", *steps), session)
            always = await agent.events(agent.script("Try it.", Say("Broken", cut="overload")), session)
        assert ending(once) == ("completed", "end", "Whole.") and texts(TextDiscarded, once) == ["Broken"]
        assert ending(always) == ("failed", None, "Broken") and texts(TextDiscarded, always) == ["Broken"] * 3

    async def test_a_call_that_was_cut_off_does_not_run(self, agent):
        steps = Call("bash", {"command": "touch cut"}, finish="length"), agent.shell("touch whole"), Say("Done.")
        events = await agent.events(agent.script("Make it.", *steps), permissions="allow")
        assert [event.is_error for event in events if isinstance(event, ToolResult)] == [True, False]
        assert ending(events) == ("completed", "end", "Done.") and not (agent.project / "cut").exists()

    async def test_compaction_after_the_answer(self, agent, compact_early):
        """Past the model's window, 0.73.1 announces a retry that never comes."""
        async with agent.session(timeout=60) as session:
            for tokens in (120_000, 990_000):
                events = await agent.events(agent.script(f"Use {tokens}.", Say("Used.", tokens=tokens)), session)
                assert has_compacted(events) and texts(TextDelta, events) == ["Used."]
                assert ending(events) == ("completed", "end", "Used.")

    async def test_a_context_limit_in_words_that_only_pi_knows(self, agent, compact_early):
        async with agent.session() as session:
            await session.run("Hello.")
            refusal = Fail(400, message="Please reduce the length of the messages.")
            events = await agent.events(agent.script("Say more.", refusal), session)
        assert ending(events) == ("failed", "context_limit", "")

    async def test_a_prompt_that_an_extension_drops(self, agent, user_extension):
        user_extension("""pi.on("input", () => ({action: "handled"}));""")
        assert ending(await agent.events("Hello.")) == ("failed", "blocked", "")


class TestPi(OnBothLines):
    @pytest.mark.parametrize("api", APIS)
    async def test_unfinished_replies_on_other_apis(self, agent, api):
        use_api(agent, api)
        async with agent.session() as session:
            for finish, reason in (("filter", "refusal"), ("length", "token_limit")):
                events = await agent.events(agent.script(f"End by {finish}.", Say("It is", finish=finish)), session)
                assert ending(events) == ("failed", reason, "It is")

    @pytest.mark.usefixtures("reads_when_compacted")
    async def test_compaction_within_a_turn(self, agent, compact_early):
        """After a tool call; and after a cut-off reply, which Pi then asks for again."""
        agent.script(AFTER_A_SUMMARY, Say("Whole."), Say("Whole."))
        call, cut = Call("bash", {"command": "true"}, tokens=120_000), Say("Half", finish="length")
        async with agent.session(permissions="allow") as session:
            ran = await agent.events(agent.script("Run it.", call), session)
            retried = await agent.events(agent.script("Say it.", Say("A summary.", first=cut)), session)
        assert has_compacted(ran) and texts(TextDelta, ran) == ["Whole."]
        assert has_compacted(retried) and texts(TextDiscarded, retried) == ["Half"]
        assert ending(ran) == ending(retried) == ("completed", "end", "Whole.")

    async def test_an_extension_has_the_model_go_on(self, agent, user_extension):
        user_extension("""pi.on("turn_end", ({message}) => {
            if (message.stopReason === "length") pi.sendUserMessage("Go on.", {deliverAs: "followUp"}); });""")
        agent.script("Go on.", Say(" second half."))
        events = await agent.events(agent.script("Say both.", Say("First half,", finish="length")))
        assert ending(events) == ("completed", "end", "First half, second half.")

    @pytest.mark.real
    async def test_a_run_that_was_under_way_is_no_speech(self, agent):
        async with agent.session() as session:
            pi = PiClient(session)
            await pi.send_user_message(agent.script("Count.", Say("one two three four five six", delay=0.5)))
            while not (await pi.get_state())["isStreaming"]:
                pass
            events = await agent.events(agent.script("Answer me.", Say("Answered.")), session)
        assert texts(TextDelta, events) == ["Answered."] and ending(events) == ("completed", "end", "Answered.")


class TestOlderPi(OnBothLines):
    command = "pi-old"

    async def test_unfinished_replies(self, agent):
        steps = {
            "refusal": Say("It is", finish="filter"),
            "token_limit": Say("It is", finish="length"),
            "empty": Say(""),
        }
        async with agent.session() as session:
            for reason, step in steps.items():
                events = await agent.events(agent.script(f"End as {reason}.", step), session)
                assert ending(events) == ("failed", reason, step.text)

    @pytest.mark.parametrize("api", ["openai-responses", "google-generative-ai"])
    async def test_an_end_that_it_cannot_tell_is_not_claimed(self, agent, api):
        use_api(agent, api)
        step = Say("It is", finish="length") if api == "openai-responses" else Say("It is", cut="overload")
        assert ending(await agent.events(agent.script("Is it safe?", step))) == ("completed", None, "It is")
