import contextvars
import logging
import os

import anyio
import psutil
import pytest

import hagicode
from hagicode import Pool, PoolPolicy
from hagicode.plugin import hookimpl

pytestmark = pytest.mark.anyio


async def turn(pool, key, **options):
    """The process's id, and how many prompts its conversation has had."""
    async with pool.session("stand-in", key=key, **options) as session:
        pid, count = (await session.run("say(f'{os.getpid()} {len(memory)}')")).text.split()
    return int(pid), int(count)


async def until(condition):
    with anyio.fail_after(10):
        while not condition():
            await anyio.sleep(0.01)


def counts(stats):
    return stats.hits, stats.misses, stats.evictions, stats.faults


async def test_a_key_keeps_its_process_and_shares_no_history():
    async with Pool() as pool:
        first, other, second = await turn(pool, "a"), await turn(pool, "b"), await turn(pool, "a", timeout=30)
        assert (second, other[1]) == ((first[0], 2), 1) and other[0] != first[0]
        assert counts(pool.stats()) == counts(pool.stats().providers["stand-in"]) == (1, 2, 0, 0)
    assert not psutil.pid_exists(first[0])


@pytest.mark.parametrize(
    "change", [{"model": "m"}, {"system_prompt": "s"}, {"env": {"A": "1"}}, {"permissions": "allow"}, "host", "cwd"]
)
async def test_a_changed_fingerprint_restarts_and_resumes(change, monkeypatch, tmp_path):
    async with Pool() as pool:
        pid, _ = await turn(pool, "a")
        if change == "host":
            monkeypatch.setenv("ROTATED", "1")
        if change == "cwd":
            (tmp_path / "other").mkdir()
            (tmp_path / f"other/conversation-{pid}").symlink_to(tmp_path / f"conversation-{pid}")
        new_pid, count = await turn(pool, "a", **{"host": {}, "cwd": {"cwd": "other"}}.get(str(change), change))
        assert new_pid != pid and count == 2 and pool.stats().last_eviction == "its options changed"


async def test_when_full_the_oldest_idle_entry_goes_and_later_resumes():
    async with Pool(max_sessions=2) as pool:
        a, b = await turn(pool, "a"), await turn(pool, "b")
        await turn(pool, "a")
        await turn(pool, "c")
        assert await turn(pool, "a") == (a[0], 3)
        again = await turn(pool, "b")
        assert again[0] != b[0] and again[1] == 2
        assert (pool.stats().sessions, pool.stats().last_eviction) == (2, "the pool was full")


@pytest.mark.parametrize("settings", [{"idle_seconds": 0.05}, {"providers": {"double": PoolPolicy(idle_seconds=0.05)}}])
async def test_an_idle_entry_expires_unasked(settings):
    async with Pool(**settings) as pool:
        await turn(pool, "a")
        await until(lambda: pool.stats().last_eviction == "expired")
        assert (await turn(pool, "a"))[1] == 2


@pytest.mark.parametrize("settings", [{"max_sessions": 1}, {"providers": {"stand-in": PoolPolicy(max_sessions=1)}}])
async def test_when_all_are_busy_a_lease_waits_then_times_out(settings):
    async with Pool(wait_timeout=0.1, **settings) as pool, pool.session("stand-in", key="a"):
        with pytest.raises(hagicode.PoolTimeout, match="max_sessions"):
            await turn(pool, "b")
        with pytest.raises(hagicode.PoolTimeout, match="other options"):
            await turn(pool, "a", model="m")


async def test_many_tasks_share_a_small_pool():
    results = {key: [] for key in "abcd"}

    async def client(key):
        results[key].append((await turn(pool, key))[1])
        assert pool.stats().sessions <= 2

    async with Pool(max_sessions=2) as pool, anyio.create_task_group() as tasks:
        for key in "abcd" * 3:
            tasks.start_soon(client, key)
    assert all(sorted(counts) == [1, 2, 3] for counts in results.values())


async def test_anonymous_sessions_are_kept_only_when_asked():
    async with Pool() as pool:
        await turn(pool, None)
        assert pool.stats().sessions == 0
    async with Pool(keep_anonymous=True) as pool:
        pid, _ = await turn(pool, None)
        assert (await turn(pool, None))[1] == 1
        assert await turn(pool, None, resume=f"conversation-{pid}") == (pid, 2)


class NeverReuse:
    @hookimpl
    def pool_fingerprint(self):
        return None


async def test_pooling_can_be_off_and_the_conversation_still_continues():
    for settings, options in [
        ({"providers": {"stand-in": PoolPolicy(enabled=False)}}, {}),
        ({}, {"plugins": [NeverReuse()]}),
    ]:
        async with Pool(**settings) as pool:
            first, second = await turn(pool, "a", **options), await turn(pool, "a", **options)
            assert first[0] != second[0] and second[1] == 2 and pool.stats().sessions == 0


async def test_a_process_that_dies_while_idle_is_dropped_at_once(caplog):
    caplog.set_level(logging.DEBUG)
    async with Pool() as pool:
        pid, _ = await turn(pool, "private-key")
        os.kill(pid, 9)
        await until(lambda: pool.stats().sessions == 0)
        assert (pool.stats().faults, pool.stats().last_fault) == (1, f"crashed, exit code {-9 if psutil.POSIX else 9}")
        assert (await turn(pool, "private-key"))[1] == 2
    assert "crashed" in caplog.text and "private-key" not in caplog.text and "getpid" not in caplog.text


@pytest.mark.parametrize("code", ["os._exit(1)", "send(type='end', error='model', retire=True); pause()"])
async def test_a_fault_in_a_turn_drops_the_entry(code):
    async with Pool() as pool:
        with pytest.raises(hagicode.TurnFailed):
            async with pool.session("stand-in", key="a") as session:
                await session.run(code)
        assert (pool.stats().sessions, pool.stats().faults) == (0, 1)
        assert (await turn(pool, "a"))[1] == 2


@pytest.mark.parametrize("attitude", ["pass", "stubborn()"])
async def test_an_abandoned_turn_never_answers_the_next_prompt(attitude):
    async with Pool() as pool:
        code = f"{attitude}; say('first'); time.sleep(0.3); say('old answer'); pause()"
        async with pool.session("stand-in", key="a") as session, session.stream(code) as abandoned:
            async for event in abandoned:
                if isinstance(event, hagicode.TextDelta):
                    break
        assert (await turn(pool, "a"))[1] == 2


async def test_a_process_can_be_warmed_for_a_key_or_for_the_next_newcomer():
    async with Pool() as pool:
        await pool.warm("stand-in", key="a")
        await pool.warm("stand-in")
        assert [(await turn(pool, key))[1] for key in "abc"] == [1, 1, 1]
        assert counts(pool.stats()) == (2, 3, 0, 0)


async def test_a_warmed_process_that_never_had_a_prompt_is_not_resumed():
    async with Pool(max_sessions=1) as pool:
        await pool.warm("stand-in", key="a")
        await turn(pool, "b")
        assert (await turn(pool, "a"))[1] == 1


async def test_forget_drops_a_live_or_a_remembered_conversation():
    async with Pool(max_sessions=1) as pool:
        await turn(pool, "a"), await turn(pool, "b")
        pool.forget("a"), pool.forget("b")
        assert [(await turn(pool, key))[1] for key in "ba"] == [1, 1]


async def test_handlers_belong_to_the_lease_and_a_second_lease_can_answer():
    async with Pool() as pool:
        async with pool.session("stand-in", key="a", on_permission=lambda _: True) as session:
            assert (await session.run("say(ask())")).text == "True"
        with pytest.raises(hagicode.UsageError, match="closed"):
            await session.run("pass")
        async with pool.session("stand-in", key="a") as session:
            assert (await session.run("say(ask())")).text != "True"
        async with (
            pool.session("stand-in", key="a", on_permission=hagicode.defer) as session,
            session.stream("say(ask())") as asking,
        ):
            async for event in asking:
                if isinstance(event, hagicode.PermissionRequest):
                    async with pool.session("stand-in", key="a") as other:
                        assert await other.answer(event.id, True)
        assert (asking.result.text, pool.stats().misses) == ("True", 1)


async def test_closing_the_pool_stops_a_running_turn():
    results = []

    async def client():
        async with pool.session("stand-in", key="a") as session:
            results.append(await session.run("note('running'); pause()"))

    async with anyio.create_task_group() as tasks, Pool() as pool:
        tasks.start_soon(client)
        await until(lambda: os.path.exists("running"))
    assert results[0].status == "cancelled"
    with pytest.raises(hagicode.UsageError, match="not open"):
        await turn(pool, "a")


async def test_a_handler_sees_the_context_of_its_own_lease():
    user, verdicts = contextvars.ContextVar("user"), []
    async with Pool() as pool:
        for name in ("admin", "guest"):
            user.set(name)
            async with pool.session("stand-in", key="a", on_permission=lambda _: user.get() == "admin") as session:
                verdicts.append((await session.run("say(ask())")).text == "True")
    assert verdicts == [True, False]


async def test_a_wrong_resume_costs_no_conversation_and_a_spare_holds_none():
    async with Pool() as pool:
        pid, _ = await turn(pool, "a")
        with pytest.raises(hagicode.TurnFailed, match="session_not_found"):
            await turn(pool, "a", resume="mistyped")
        assert (await turn(pool, "a"))[1] == 2
        with pytest.raises(hagicode.InvalidOption, match="needs a `key`"):
            await pool.warm("stand-in", resume=f"conversation-{pid}")


@pytest.mark.parametrize(
    "settings",
    [
        {"max_sessions": None},
        {"idle_seconds": -1},
        {"providers": {"standin": PoolPolicy()}},
        {"providers": {"double": 1}},
    ],
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(hagicode.UsageError):
        Pool(**settings)
