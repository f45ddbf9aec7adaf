import time
from pathlib import Path

import anyio
import pytest

import hagicode
from hagicode import Notice, SessionStarted, TextDelta, ToolCall, ToolResult, TurnEnded, TurnFailed, UsageError

pytestmark = pytest.mark.anyio


async def test_the_result_is_the_last_message_of_the_main_agent(events):
    code = """
say("Let me look. "); send(type="call", id="c"); send(type="usage", tokens=2)
send(type="text", text="aside", parent="c"); send(type="result", id="c", output="ok")
say("It is "); say("fine."); send(type="usage", tokens=3)
"""
    started, *middle, ended = await events(code)
    assert middle == [
        TextDelta("Let me look. "),
        ToolCall("c", "tool"),
        TextDelta("aside", parent_id="c"),
        ToolResult("c", "ok"),
        TextDelta("It is "),
        TextDelta("fine."),
    ]
    usage = hagicode.Usage(output_tokens=5)
    assert ended.result == hagicode.Result(
        status="completed", text="It is fine.", session_id=started.session_id, usage=usage
    )
    assert usage.cost is None


async def test_every_call_gets_exactly_one_result(events):
    code = """
for id in "aab": send(type="call", id=id)
for id in "aaz": send(type="result", id=id, output="ok")
"""
    got = [(event.type, event.id, getattr(event, "is_error", None)) for event in (await events(code))[1:-1]]
    assert got == [
        ("tool.call", "a", None),
        ("tool.call", "b", None),
        ("tool.completed", "a", False),
        ("tool.completed", "b", True),
    ]


async def test_run_raises_for_a_failed_turn_and_the_session_goes_on():
    async with hagicode.open_session("double") as session:
        with pytest.raises(TurnFailed, match=r"rate_limit: spent\. Wait") as failure:
            await session.run("send(type='end', error='rate_limit', message='spent'); pause()")
        assert failure.value.result.status == "failed"
        assert (await session.run("say(len(memory))")).text == "2"


async def test_a_second_401_fails_the_turn_as_auth(events):
    got = await events("send(type='retry', status=401); send(type='retry', status=401); pause()")
    assert [event.status for event in got if isinstance(event, Notice)] == [401, 401]
    assert got[-1].result.error.kind == "auth"


async def test_one_401_and_other_retries_pass():
    code = "for status in (401, 500, 500): send(type='retry', status=status)"
    assert (await hagicode.run("stand-in", code)).status == "completed"


async def test_a_second_turn_waits_for_the_first():
    texts = []

    async def turn(word):
        texts.append((await session.run(f"say('{word}'); pause(0.05); say('{word}')")).text)

    async with hagicode.open_session("stand-in") as session, anyio.create_task_group() as tasks:
        for word in "abc":
            tasks.start_soon(turn, word)
    assert sorted(texts) == ["aa", "bb", "cc"]


async def test_what_comes_between_turns_belongs_to_no_turn(events, noted):
    late = (
        "threading.Timer(0.05, lambda: (say('late'), note('refusal', ask()), send(type='end'), note('done'))).start()"
    )
    async with hagicode.open_session("stand-in", permissions="allow") as session:
        await session.run(late)
        await noted.appear("done")
        await anyio.sleep(0.1)
        assert (await events("say(open('refusal').read())", session))[:-1] == [TextDelta(hagicode.Deny().message)]


async def test_steering_reaches_the_running_turn():
    async with hagicode.open_session("stand-in") as session:
        async with session.stream("say(wait_for(steering))") as turn:
            await session.steer("left")
            assert TextDelta("left") in [event async for event in turn]
        with pytest.raises(UsageError, match="No turn is running"):
            await session.steer("late")


async def test_resume_continues_and_an_unknown_id_fails_on_entry(events):
    first = await hagicode.run("stand-in", "'secret'")
    got = await events("say(memory[0])", resume=first.session_id)
    assert got[:2] == [SessionStarted(first.session_id, resumed=True), TextDelta("'secret'")]
    with pytest.raises(TurnFailed, match="session_not_found"):
        async with hagicode.open_session("stand-in", resume="never-saved"):
            pytest.fail("entered")


async def test_the_result_is_not_there_before_the_end_and_a_closed_session_says_so():
    async with hagicode.open_session("stand-in") as session, session.stream("pause()") as turn:
        with pytest.raises(UsageError, match="still running"):
            _ = turn.result
    with pytest.raises(UsageError, match="closed"):
        await session.run("pass")


@pytest.mark.parametrize("error", [KeyError("mine"), ExceptionGroup("mine", [ValueError()])])
async def test_the_callers_exception_leaves_the_blocks_as_it_is(error):
    with pytest.raises(type(error)) as caught:
        async with hagicode.open_session("stand-in") as session, session.stream("pause()"):
            raise error
    assert caught.value is error


async def test_open_use_and_close_may_be_three_tasks():
    manager, results = hagicode.open_session("stand-in"), []

    async def step(function):
        async def keep():
            results.append(await function())

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(keep)

    await step(manager.__aenter__)
    await step(lambda: results[0].run("say('hi')"))
    await step(lambda: manager.__aexit__(None, None, None))
    assert results[1].text == "hi"


async def test_silence_is_an_idle_timeout_that_names_the_last_event(events):
    got = await events("for _ in range(8): say('x'); pause(0.1)\nsend(type='call', id='c'); pause()", idle_timeout=0.6)
    error = got[-1].result.error
    assert (error.kind, got[-1].result.text) == ("timeout", "x" * 8) and "tool.call" in error.message


async def test_the_total_timeout_ends_a_talkative_turn():
    started = time.monotonic()
    with pytest.raises(TurnFailed, match=r"longer than 0\.3 s"):
        await hagicode.run("stand-in", "while True: say('x'); pause(0.01)", timeout=0.3, idle_timeout=5)
    assert time.monotonic() - started < 3


@pytest.mark.parametrize("limit", ["timeout", "start_timeout"])
async def test_a_cli_that_never_shakes_hands_times_out(limit, noted):
    with pytest.raises(TurnFailed, match="timeout"):
        await hagicode.run("stand-in", "pass", env={"AT_START": "note('cli', os.getpid()); pause()"}, **{limit: 0.5})
    noted.wait("cli")
    assert not noted.alive()


async def test_reading_and_the_idle_clock_pause_for_a_slow_consumer(tmp_path):
    async with hagicode.open_session("stand-in", idle_timeout=0.4) as session:
        async with session.stream("flood(60_000); note('written')") as turn:
            await anyio.sleep(0.8)
            assert not (tmp_path / "written").exists()
            count = sum([isinstance(event, TextDelta) async for event in turn])
        assert (count, turn.result.status) == (60_000, "completed")


async def test_an_interrupt_works_while_the_consumer_is_stalled():
    async with hagicode.open_session("stand-in") as session:
        async with session.stream("flood(10**9)") as turn:
            await anyio.sleep(0.2)
            await session.interrupt()
            got = [event async for event in turn]
        assert got[-1] == TurnEnded(turn.result) and turn.result.status == "cancelled"
        assert "".join(event.text for event in got if isinstance(event, TextDelta)) == turn.result.text


async def test_a_providers_alarm_rings_within_its_turn_only():
    async with hagicode.open_session("stand-in") as session:
        assert (await session.run("send(type='alarm', seconds=0.01); pause(0.3)")).text == "ring"
        await session.run("send(type='alarm', seconds=0.1)")
        assert (await session.run("pause(0.3)")).text == ""


async def test_frames_queued_with_the_end_of_a_process_still_reach_it():
    # Larger than a pipe, so that they cannot all be written at once.
    code = """
steering.put = lambda value: note(value[0])
frames = {'type': 'echo', 'values': [letter * 300_000 for letter in 'abc']}, {'type': 'end', 'retire': True}
raw(''.join(json.dumps(frame) + '\\n' for frame in frames).encode()); pause()
"""
    await hagicode.run("stand-in", code)
    assert all(Path(letter).exists() for letter in "abc")
