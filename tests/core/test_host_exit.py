"""Programs that never leave their blocks, or are interrupted anywhere."""

import pytest

WORK = """WORK = "note('cli', os.getpid()); child('child', start_new_session=True); say('x'); pause()"\n"""
GENERATOR = """
def body():
    with hagicode.sync.open_session('stand-in', **options) as session, session.stream(WORK) as turn:
        yield from (event for event in turn if isinstance(event, hagicode.TextDelta))
options = {}
"""
OPEN_ASYNC = """
blocks = []
async def main():
    blocks.append(hagicode.Pool())
    blocks.append((await blocks[-1].__aenter__()).session('stand-in', key='a'))
    blocks.append((await blocks[-1].__aenter__()).stream(WORK))
    async for event in await blocks[-1].__aenter__():
        if isinstance(event, hagicode.TextDelta):
            break
"""
LEFT_OPEN = {
    "pool": """
        pool = hagicode.sync.Pool().__enter__()
        with pool.session('stand-in', key='a') as session:
            session.run(WORK.removesuffix('; pause()'))
    """,
    "session": """
        session = hagicode.sync.open_session('stand-in').__enter__()
        session.run(WORK.removesuffix('; pause()'))
    """,
    "generator": GENERATOR + "next(half_read := body())",
    "daemon-thread": """
        import threading
        threading.Thread(target=hagicode.sync.run, args=('stand-in', WORK), daemon=True).start()
        while not os.path.exists('child'):
            time.sleep(0.01)
    """,
    "asyncio.run": OPEN_ASYNC + "asyncio.run(main())",
    "stopped-loop": OPEN_ASYNC + "asyncio.new_event_loop().run_until_complete(main())",
    "trio": OPEN_ASYNC + "import trio; trio.run(main)",
}


@pytest.mark.parametrize("what", LEFT_OPEN)
def test_a_program_that_leaves_something_open_exits_and_takes_its_agents_along(what, run_host, noted):
    run_host(WORK, LEFT_OPEN[what])
    noted.wait("cli", "child")
    assert not noted.alive(within=0.5)


@pytest.mark.parametrize("where", ["gc.collect()", "collect_on_its_loop()", "collect_in_another_thread()"])
def test_a_half_read_generator_may_be_collected_in_any_thread(where, run_host):
    program = f"""
        import gc, psutil, threading
        from hagicode.plugin import hookimpl
        class FindLoop:
            @hookimpl
            def watch_turn(self):
                global loop
                loop = asyncio.get_running_loop()
        def collect_on_its_loop():
            loop.call_soon_threadsafe(gc.collect)
        def collect_in_another_thread():
            threading.Thread(target=gc.collect).start()
        gc.disable()
        options = {{'plugins': [FindLoop()]}}
        circle = [body()]
        circle.append(circle)
        next(circle[0])
        cli = psutil.Process(int(open('cli').read()))
        del circle
        {where}
        while cli.is_running() or os.listdir(os.environ['TMPDIR']) or threading.active_count() > 1:
            time.sleep(0.01)
    """
    run_host(WORK, GENERATOR, program)


def test_ctrl_c_between_any_two_steps_of_a_call_leaves_the_session_usable(run_host):
    """A profile function stands in for the signal, since it is called wherever Python looks for one."""
    program = """
        import gc
        gc.disable()  # Python drops what is raised in a finalizer.

        def interrupt_at(step):
            def count(frame, event, argument):
                nonlocal step
                if event in ('call', 'c_return') and (step := step - 1) == 0:
                    raise KeyboardInterrupt
            return count

        def at_every_step(function):
            for step in range(1, 1000):
                try:
                    sys.setprofile(interrupt_at(step))
                    function()
                    sys.setprofile(None)
                    return print(step > 10)
                except KeyboardInterrupt:
                    pass

        def stream():
            with session.stream('say(1); pause()') as turn:
                next(turn)

        def pool():
            with hagicode.sync.Pool() as pool:
                pool.stats()

        with hagicode.sync.open_session('stand-in') as session:
            for function in (lambda: session.run('say(1)'), stream, pool):
                at_every_step(function)
            print(session.run('say(2)').text)
    """
    assert run_host(program) == ["True", "True", "True", "2"]
