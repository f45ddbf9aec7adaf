"""A forked child inherits sessions that it can neither use nor harm."""

import sys

import pytest

HELPERS = """
import json, psutil
OPTIONS = {'ownership_file': 'owned.json'}
STATE = "say([os.getpid(), os.listdir(os.environ['SCRATCH'])])"
WAIT = "say('x'); say(''); say(wait_for(steering))"

def state():
    return [child.pid for child in psutil.Process().children()], open('owned.json').read()

def refused(error):
    assert isinstance(error, hagicode.UsageError) and 'fork' in str(error), repr(error)

def wait_for(pid):
    assert os.waitpid(pid, 0)[1] == 0
"""


@pytest.mark.parametrize("leaving", ["sys.exit()", "os._exit(0)"])
def test_blocking_objects_refuse_a_child_and_still_serve_the_parent(leaving, run_host):
    program = f"""
        with (
            hagicode.sync.Pool() as pool,
            pool.session('stand-in', key='a', **OPTIONS) as lease,
            hagicode.sync.open_session('stand-in', **OPTIONS) as session,
        ):
            before = lease.run(STATE).text, session.run(STATE).text, state()
            with session.stream(WAIT) as turn:
                time.sleep(0.1)  # So that the child inherits events that were taken but not read.
                next(turn)
                if not (pid := os.fork()):
                    for use in (
                        lambda: next(turn), lambda: turn.result, lambda: session.run('pass'), session.interrupt,
                        lambda: session.stream('pass').__enter__(), lambda: lease.steer('x'), pool.stats,
                        lambda: pool.session('stand-in'), lambda: pool.warm('stand-in'), lambda: pool.forget('a'),
                    ):
                        try:
                            use()
                        except Exception as error:
                            refused(error)
                        else:
                            sys.exit('not refused')
                    print(hagicode.sync.run('stand-in', 'say("child")').text)
                    {leaving}
                wait_for(pid)
                session.steer(' parent')
                print(list(turn)[-1].result.text)
            assert (lease.run(STATE).text, session.run(STATE).text, state()) == before
    """
    assert run_host(HELPERS, program) == ["child", "x parent"]


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_async_objects_refuse_a_child_and_still_serve_the_parent(backend, run_host):
    program = f"""
        import anyio, contextlib

        def at_once(coroutine):
            with contextlib.suppress(StopIteration):
                coroutine.send(None)
                sys.exit('it waits')

        async def main():
            async with contextlib.AsyncExitStack() as stack:
                pool = await stack.enter_async_context(hagicode.Pool())
                lease = await stack.enter_async_context(pool.session('stand-in', key='a', **OPTIONS))
                session = await stack.enter_async_context(hagicode.open_session('stand-in', **OPTIONS))
                before = (await lease.run(STATE)).text, state()
                turn = await stack.enter_async_context(session.stream(WAIT))
                await anext(turn)
                if not (pid := os.fork()):
                    for use in (
                        turn.__anext__, lambda: turn.result, lambda: session.run('pass'), session.interrupt,
                        lambda: session.stream('pass').__aenter__(), lambda: lease.steer('x'), session.driver,
                        lambda: session.answer('r', True), pool.stats, pool.__aenter__,
                        lambda: pool.session('stand-in'), lambda: pool.warm('stand-in'), lambda: pool.forget('a'),
                    ):
                        try:
                            at_once(use())
                        except Exception as error:
                            refused(error)
                        else:
                            sys.exit('not refused')
                    at_once(stack.aclose())
                    print(hagicode.sync.run('stand-in', 'say("child")').text)
                    os._exit(0)
                wait_for(pid)
                await session.steer(' parent')
                print([event async for event in turn][-1].result.text)
                assert ((await lease.run(STATE)).text, state()) == before

        anyio.run(main, backend={backend!r})
    """
    assert run_host(HELPERS, program) == ["child", "x parent"]


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="asyncio itself hangs in such a child if any task is pending")
def test_a_child_that_exits_through_the_parents_event_loop_harms_nothing(run_host):
    program = """
        async def main():
            async with hagicode.open_session('stand-in', **OPTIONS) as session:
                before = (await session.run(STATE)).text, state()
                async with session.stream(WAIT) as turn:
                    await anext(turn)
                    wait_for(os.fork() or sys.exit())
                    await session.steer(' parent')
                    print([event async for event in turn][-1].result.text)
                assert ((await session.run(STATE)).text, state()) == before

        asyncio.run(main())
    """
    assert run_host(HELPERS, program) == ["x parent"]


def test_workers_open_a_pool_that_was_made_before_the_fork(run_host):
    program = """
        import multiprocessing
        pool = hagicode.sync.Pool()

        def work(number):
            with pool, pool.session('stand-in') as session:
                return session.run(f'say({number})').text

        print(work(0))
        with multiprocessing.get_context('fork').Pool(2) as workers:
            print(*workers.map(work, [1, 2]))
    """
    assert run_host(program) == ["0", "1 2"]


def test_a_child_that_lives_on_does_not_keep_the_clis_input_open(run_host):
    program = """
        gone, hold = os.pipe()
        with hagicode.sync.open_session('stand-in') as session:
            session.run("leave = os._exit; os._exit = lambda code: (note('saw-the-end'), leave(code)); say('x')")
            if not os.fork():
                os.close(hold)
                os.read(gone, 1)
                os._exit(0)
        print(os.path.exists('saw-the-end'))
    """
    assert run_host(program) == ["True"]
