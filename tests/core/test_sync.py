import asyncio
import concurrent.futures

import pytest

import hagicode
from hagicode import PermissionRequest, TextDelta


def test_a_session_streams_steers_answers_and_interrupts():
    with hagicode.sync.open_session("stand-in", on_permission=hagicode.defer) as session:
        with session.stream("say(ask()); say(wait_for(steering)); pause()") as turn:
            for event in turn:
                if isinstance(event, PermissionRequest):
                    assert session.answer(event.id, True)
                    session.steer(" steered")
                elif event == TextDelta(" steered"):
                    session.interrupt()
        assert (turn.result.status, turn.result.text, turn.result.session_id) == (
            "cancelled",
            "True steered",
            session.id,
        )
        with session.stream("say('x'); pause()") as abandoned:
            next(abandoned)
        assert (abandoned.result.status, session.run("say(len(memory))").text) == ("cancelled", "3")
    with pytest.raises(hagicode.UsageError, match="closed"):
        session.run("pass")


def test_it_works_inside_a_running_event_loop():
    async def main():
        return hagicode.sync.run("stand-in", "say(ask())", on_permission=lambda request: True)

    assert asyncio.run(main()).text == "True"


def test_threads_share_a_pool():
    def turn(key):
        with pool.session("stand-in", key=key) as session:
            return session.run("say(len(memory))").text

    with hagicode.sync.Pool() as pool, concurrent.futures.ThreadPoolExecutor() as threads:
        pool.warm("stand-in", key="a")
        assert sorted(threads.map(turn, "aabb")) == ["1", "1", "2", "2"]
        pool.forget("a")
        assert (turn("a"), pool.stats().evictions) == ("1", 1)
