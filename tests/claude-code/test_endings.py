"""How Claude Code's turns end, beyond the conformance suite."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import attrs
import pytest

from hagicode import Notice, TextDelta, TextDiscarded, ToolCall, TurnFailed, Unrecognized
from hagicode_testing import Fail, Say

PROVIDER = "claude-code"
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

FRAGMENT = "It is safe to"


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def outcome(events):
    result = events[-1].result
    assert not of(Unrecognized, events)
    return result.status, result.stop_reason, result.text


def discarded(events):
    return [event.text for event in of(TextDiscarded, events)]


def touch(agent, **more):
    return attrs.evolve(agent.shell("touch made"), say="Touching.", **more)


def add_hook(agent, event, command):
    (agent.home / ".claude").mkdir(exist_ok=True)
    hooks = {event: [{"hooks": [{"type": "command", "command": command}]}]}
    (agent.home / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))


@pytest.fixture
def endpoint():
    """Serves replies of several text blocks, each as `(texts, stop_reason)`. `None` breaks off in the last block."""
    replies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            texts, stop = replies.pop(0)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            message = {"id": f"msg_{len(replies)}", "role": "assistant", "content": [], "usage": {"input_tokens": 1}}
            self.event("message_start", message=message)
            for index, text in enumerate(texts):
                self.event("content_block_start", index=index, content_block={"type": "text", "text": ""})
                self.event("content_block_delta", index=index, delta={"type": "text_delta", "text": text})
                if stop is None and index == len(texts) - 1:
                    return self.event("error", error={"type": "overloaded_error", "message": "Overloaded"})
                self.event("content_block_stop", index=index)
            self.event("message_delta", delta={"stop_reason": stop}, usage={"output_tokens": 1})
            self.event("message_stop")

        def event(self, type, **data):
            self.wfile.write(f"event: {type}\ndata: {json.dumps({'type': type, **data})}\n\n".encode())

    def serve(*given):
        replies.extend(given)
        return f"http://127.0.0.1:{server.server_port}"

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield serve
        server.shutdown()


async def test_a_whole_block_outlasts_a_broken_stream(agent, endpoint):
    url = endpoint((["Keep it.", " Delete"], None), ([" Back it up."], "end_turn"))
    events = await agent.events("May I delete it?", base_url=url)
    assert (outcome(events), discarded(events)) == (("completed", "end", "Keep it. Back it up."), [" Delete"])


async def test_a_context_that_fills_up_in_mid_reply(agent, endpoint):
    events = await agent.events("Go on.", base_url=endpoint(*[(["More."], "model_context_window_exceeded")] * 4))
    assert outcome(events) == ("failed", "context_limit", "More." * 4)


async def test_a_break_after_a_tool_call(agent):
    prompt = agent.script("Do it.", touch(agent), Say("Whole.", first=Say(FRAGMENT, cut="overload")))
    events = await agent.events(prompt, permissions="allow")
    assert (outcome(events), discarded(events)) == (("completed", "end", "Whole."), [FRAGMENT])


async def test_a_break_while_the_model_goes_on(agent):
    rest = Say(" second half.", first=Say(" sec", cut="drop"))
    events = await agent.events(agent.script("Say both.", Say("First half,", finish="length"), rest))
    assert (outcome(events), discarded(events)) == (("completed", "end", "First half, second half."), [" sec"])


async def test_a_stream_that_always_breaks(agent):
    env = {"CLAUDE_CODE_MAX_RETRIES": "1", "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1"}
    events = await agent.events(agent.script("Is it safe?", Say(FRAGMENT, cut="drop")), env=env)
    assert (outcome(events), discarded(events)) == (("failed", None, FRAGMENT), [FRAGMENT])


async def test_a_tool_call_at_the_token_limit(agent):
    events = await agent.events(
        agent.script("Do it.", touch(agent, finish="length"), Say("Done.")), permissions="allow"
    )
    assert outcome(events) == ("completed", "end", "Done.")


async def test_a_subagent_that_is_cut_off_does_not_fail_the_turn(agent):
    task = agent.script("Do the side job.", *[Say(FRAGMENT, finish="length")] * 9)
    prompt = agent.script("Delegate.", agent.subagent(task), Say("Launched."), Say("It failed."))
    assert outcome(await agent.events(prompt, permissions="allow")) == ("completed", "end", "It failed.")


@pytest.mark.parametrize("works_on", [False, True])
async def test_after_a_filtered_reply_only_more_work_completes_the_turn(agent, works_on):
    steps = [Say(FRAGMENT, finish="filter"), *[touch(agent)] * works_on, Say("Not that way.")]
    events = await agent.events(agent.script("Is it safe?", *steps), permissions="allow")
    assert outcome(events) == (*(("completed", "end") if works_on else ("failed", "refusal")), "Not that way.")
    assert discarded(events) == [FRAGMENT] and "safeguards" in of(Notice, events)[0].message


@pytest.mark.parametrize(
    ("flag", "reason"), [("--max-turns=1", "turn_limit"), ("--max-budget-usd=0.01", "budget")], ids=["calls", "cost"]
)
async def test_the_clis_own_limits(agent, flag, reason):
    prompt = agent.script("Do it.", *[touch(agent, tokens=50_000)] * 3)
    assert outcome(await agent.events(prompt, permissions="allow", extra_args=[flag]))[:2] == ("failed", reason)


@pytest.mark.parametrize(
    "command",
    [
        "echo No secrets >&2; exit 2",
        """echo '{"decision": "block", "reason": "No secrets"}'""",
        """echo '{"continue": false, "stopReason": "No secrets"}'""",
    ],
    ids=["exit", "decision", "stop"],
)
async def test_a_hook_blocks_the_prompt(agent, command):
    add_hook(agent, "UserPromptSubmit", f"grep -q quokka || exit 0; {command}")
    async with agent.session() as session:
        with pytest.raises(TurnFailed, match=r"A hook blocked the prompt: No secrets\. Change the prompt") as failure:
            await session.run("The word is quokka.")
        assert (await session.run(agent.script("Now this.", Say("Fine.")))).stop_reason == "end"
    assert (failure.value.result.stop_reason, failure.value.result.text) == ("blocked", "")


async def test_a_hook_stops_the_turn_at_a_tool_call(agent):
    add_hook(agent, "PostToolUse", """echo '{"continue": false}'""")
    events = await agent.events(agent.script("Do it.", touch(agent), Say("Never.")), permissions="allow")
    assert outcome(events) == ("failed", "blocked", "Touching.")


async def test_a_stop_hook_has_the_agent_go_on(agent):
    add_hook(agent, "Stop", "[ -e seen ] && exit 0; touch seen; echo Run the tests >&2; exit 2")
    events = await agent.events(agent.script("Do it.", Say("Done."), Say("Done and tested.")))
    assert outcome(events) == ("completed", "end", "Done and tested.")
    assert of(Notice, events)[0].message.endswith("Run the tests")


async def test_a_stop_hook_that_ends_the_turn_leaves_a_whole_answer(agent):
    add_hook(agent, "Stop", """echo '{"continue": false}'""")
    assert outcome(await agent.events(agent.script("Do it.", Say("Done.")))) == ("completed", "end", "Done.")


@pytest.mark.parametrize("when", ["next_turn", "mid_turn"])
async def test_a_summary_is_no_speech(agent, when):
    agent.script("Your task is to create a detailed summary", Say("<summary>In short.</summary>"))
    agent.script("In short.", *[Say("The answer.")] * 2)  # The tool call is kept, and counts as a step.
    steps = [Say("The answer.")] if when == "next_turn" else [attrs.evolve(agent.shell("true"), tokens=990_000)]
    async with agent.session(permissions="allow") as session:
        await session.run(agent.script("Hello.", Say("Hi.")))
        await session.run(agent.script("Fill it.", Say("Full.", tokens=990_000 if when == "next_turn" else 11)))
        events = await agent.events(agent.script("And then?", *steps), session)
    assert outcome(events) == ("completed", "end", "The answer.")
    assert "".join(delta.text for delta in of(TextDelta, events)) == "The answer."
    assert [notice.kind for notice in of(Notice, events)] == ["compaction"]
    assert len(of(ToolCall, events)) == (when == "mid_turn")


async def test_a_long_conversation_that_stays_too_long(agent):
    async with agent.session() as session:
        for prompt in ("One.", "Two."):
            await session.run(prompt)
        with pytest.raises(TurnFailed, match=r"Prompt is too long.*start a new conversation") as failure:
            await session.run(agent.script("Three.", Fail(400, too_long=True)))
    assert (failure.value.result.error.kind, failure.value.result.stop_reason) == ("model", "context_limit")
