"""Usage, prices and budgets. The replies have the forms that each API documents."""

import json
import threading

import anyio
import attrs
import httpx
import pytest

import hagicode
from hagicode import Unsupported, Usage

pytestmark = pytest.mark.anyio

PRICED = "claude-sonnet-4-5"  # $3 and $15 a million; $0.30 to read the cache, $3.75 or for an hour $6 to write it.
ANTHROPIC = {"input_tokens": 10, "output_tokens": 1, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}
CHAT = {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 60}}
RESPONSES = {"input_tokens": 100, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 60}}
GEMINI = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 2, "thoughtsTokenCount": 3}
COUNTED = Usage(input_tokens=40, output_tokens=5, cache_read_tokens=60)
FORMS = {
    "anthropic": (
        {"type": "message", "usage": ANTHROPIC | {"output_tokens": 5}},
        [
            {"type": "message_start", "message": {"usage": ANTHROPIC}},
            {"type": "message_delta", "usage": {"input_tokens": 0, "output_tokens": 5}},
        ],
        Usage(input_tokens=10, output_tokens=5, cache_read_tokens=60, cache_write_tokens=30),
    ),
    "chat": ({"usage": CHAT}, [{"choices": [{}], "usage": None}, {"choices": [], "usage": CHAT}], COUNTED),
    "responses": (
        {"object": "response", "usage": RESPONSES},
        [{"response": {"usage": None}}, {"type": "response.incomplete", "response": {"usage": RESPONSES}}],
        COUNTED,
    ),
    "gemini": (
        {"usageMetadata": GEMINI},
        [{"usageMetadata": {"promptTokenCount": 100}}, {"usageMetadata": GEMINI}],
        COUNTED,
    ),
}


def using(tokens, **more):
    return {"usage": {"prompt_tokens": tokens, "completion_tokens": 0}, **more}


@pytest.mark.parametrize("api", FORMS)
async def test_each_dialect(stand_in, upstream, api):
    whole, events, expected = FORMS[api]
    untidy = "\ufeff" + "".join(f"data:{json.dumps(event)}\r\n\r\n: alive\r\n\r\n" for event in events)
    ways = [
        lambda: upstream.reply(whole),
        lambda: upstream.reply(events),
        lambda: upstream.stream(*events, b"data: [DONE]\n\n"),
        lambda: upstream.stream(*(bytes([byte]) for byte in untidy.encode())),
        lambda: upstream.stream(*events[:-1], f"data: {json.dumps(events[-1])}".encode()),
    ]
    async with stand_in.session(api=api):
        for prepare in ways:
            prepare()
            async with stand_in.turn():
                stand_in.wire.emit(Usage(input_tokens=999, cost=9.0))
                await stand_in.call()
            assert stand_in.result.usage == expected


async def test_the_forms_of_other_sellers(stand_in, upstream):
    plain = {"prompt_tokens": 100, "completion_tokens": 5}
    replies = [
        {"usage": plain | {"prompt_cache_hit_tokens": 60}},
        {"choices": [{"usage": plain | {"cached_tokens": 60}}]},
        {"usage": CHAT | {"completion_tokens": 2, "total_tokens": 105}},
        {"usage": {"prompt_tokens": -5, "completion_tokens": "many"}, "choices": 3},
    ]
    async with stand_in.one_turn():
        for reply in replies:
            upstream.stream(reply)
            await stand_in.call()
    assert stand_in.result.usage == COUNTED + COUNTED + COUNTED


async def test_a_cut_stream_counts_as_far_as_it_was_reported(stand_in, upstream):
    upstream.stream(FORMS["anthropic"][1][0], ends=False)
    async with stand_in.one_turn(api="anthropic"), stand_in.streaming() as pieces:
        await anext(pieces)
    assert stand_in.result.usage == attrs.evolve(FORMS["anthropic"][2], output_tokens=1)


@pytest.mark.parametrize("asked", [None, {"include_usage": False}, {"include_usage": True}])
async def test_a_chat_stream_is_always_asked_for_usage(stand_in, upstream, asked):
    upstream.stream(*FORMS["chat"][1], b"data: [DONE]\n\n")
    async with stand_in.one_turn():
        response = await stand_in.call(stream=True, stream_options=asked)
    assert json.loads(upstream.requests[0].body)["stream_options"] == {"include_usage": True}
    assert stand_in.result.usage == COUNTED and response.text.endswith("\n\ndata: [DONE]\n\n")
    assert ("prompt_tokens" in response.text) is (asked == {"include_usage": True})


async def test_prices(stand_in, upstream):
    async def cost(*models, answered_by=None, **more):
        async with stand_in.turn():
            for model in models:
                upstream.reply({"model": answered_by, "usage": ANTHROPIC | more})
                await stand_in.call(model=model)
        return stand_in.result.usage.cost

    one = (10 * 3 + 15 + 60 * 0.3 + 30 * 3.75) / 1e6
    async with stand_in.session(api="anthropic"):
        assert await cost(PRICED, PRICED) == pytest.approx(2 * one)
        assert await cost("an-alias", answered_by=PRICED) == pytest.approx(one)
        assert await cost(PRICED, cache_creation={"ephemeral_1h_input_tokens": 30}) == pytest.approx(one + 67.5 / 1e6)
        assert await cost(PRICED, server_tool_use={"web_search_requests": 2}) == pytest.approx(one + 0.02)
        assert await cost("unheard-of") is await cost(PRICED, "unheard-of", PRICED) is None


async def test_a_cost_budget_needs_a_price(stand_in, upstream):
    with pytest.raises(Unsupported, match="No price is known for the model 'unheard-of'"):
        hagicode.open_session("stand-in", **stand_in.options(model="unheard-of", budget={"cost": 1}))
    async with stand_in.one_turn(budget={"cost": 1}):
        assert (await stand_in.call(model="unheard-of")).status_code == 400
    assert stand_in.result.stop_reason == "budget" and "No price" in stand_in.result.error.message
    assert upstream.requests == []


@pytest.mark.parametrize("budget", [{"tokens": 1000}, {"cost": 0.003}], ids=["tokens", "cost"])
@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
class TestBudgets:
    async def test_the_reply_that_overruns_it_is_not_acted_on(self, stand_in, upstream, budget):
        upstream.reply(using(600))
        upstream.stream(using(600, choices=[{"finish_reason": "tool_calls"}]))
        async with stand_in.session(budget=budget):
            async with stand_in.turn():
                await stand_in.call(model=PRICED)
                with pytest.raises(httpx.RemoteProtocolError):
                    await stand_in.call(model=PRICED)
            assert (stand_in.result.stop_reason, stand_in.result.usage.input_tokens) == ("budget", 1200)
            assert (await stand_in.call(model=PRICED)).status_code == 400 and len(upstream.requests) == 2
            async with stand_in.turn():
                assert (await stand_in.call(model=PRICED)).status_code == 200
            assert stand_in.result.status == "completed"

    @pytest.mark.parametrize(("tools", "status"), [(1, "failed"), (0, "completed")], ids=["agent", "title"])
    async def test_one_that_is_exactly_used_up(self, stand_in, upstream, budget, tools, status):
        upstream.reply(using(1000))
        async with stand_in.one_turn(budget=budget):
            assert [(await stand_in.call(model=PRICED, tools=n)).status_code for n in (1, tools)] == [200, 400]
        assert stand_in.result.status == status and len(upstream.requests) == 1

    async def test_calls_between_turns_use_what_is_left(self, stand_in, upstream, budget):
        for _ in range(3):
            upstream.reply(using(600))
        async with stand_in.session(budget=budget):
            async with stand_in.turn():
                await stand_in.call(model=PRICED)
            assert [(await stand_in.call(model=PRICED)).status_code for _ in range(2)] == [200, 400]

    async def test_replies_without_usage_are_guessed_at(self, stand_in, upstream, budget):
        upstream.reply({}, status=429)
        async with stand_in.one_turn(budget=budget):
            statuses = [(await stand_in.call("word " * 480, model=PRICED)).status_code for _ in range(4)]
        assert statuses == [429, 200, 200, 400]
        assert "about" in stand_in.result.error.message and stand_in.result.usage == Usage()

    async def test_parallel_calls_share_it(self, stand_in, upstream, budget):
        statuses, release = [], threading.Event()
        for _ in range(6):
            upstream.play(lambda handler: (release.wait(10), handler.whole(using(500))))

        async def call():
            statuses.append((await stand_in.call("word " * 480, model=PRICED)).status_code)

        async with stand_in.one_turn(budget=budget), anyio.create_task_group() as tasks:
            for _ in range(6):
                tasks.start_soon(call)
            await upstream.until(lambda: len(upstream.requests) >= 2)
            await anyio.sleep(0.05)
            release.set()
        assert sorted(statuses) == [200] * 2 + [400] * 4 and len(upstream.requests) == 2


async def test_no_call_follows_a_stop(stand_in, upstream):
    async with stand_in.session():
        async with stand_in.turn():
            await stand_in.opened.interrupt()
        assert stand_in.result.status == "cancelled"
        assert (await stand_in.call()).status_code == 400 and upstream.requests == []


async def test_an_answer_from_elsewhere_is_warned_of(stand_in):
    async with stand_in.one_turn():
        stand_in.say("From my own login.")
    assert ["no model call came through" in notice for notice in stand_in.notices] == [True]
