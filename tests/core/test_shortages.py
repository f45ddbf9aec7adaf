"""A host that is out of descriptors, memory, processes or disk space."""

import errno
import os
import subprocess
import sys

import pytest

import hagicode
from hagicode.process import run_command

HELPERS = """
import contextlib, psutil, resource

@contextlib.contextmanager
def limited(what, limit):
    before = resource.getrlimit(what)
    resource.setrlimit(what, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(what, before)

@contextlib.contextmanager
def descriptors_left(count):
    with limited(resource.RLIMIT_NOFILE, 64), contextlib.ExitStack() as stack:
        taken = []
        with contextlib.suppress(OSError):
            while True:
                taken.append(stack.enter_context(open(os.devnull)))
        for file in taken[:count]:
            file.close()
        yield

def running(*names):
    processes = [psutil.Process(pid) for name in names if psutil.pid_exists(pid := int(open(name).read()))]
    return [process for process in processes if process.status() != psutil.STATUS_ZOMBIE]
"""
FAMILY = "stubborn(); note('cli', os.getpid()); child('child', start_new_session=True, env={}); say('x')"


@pytest.mark.parametrize("how", ["timeout", "close"])
def test_without_descriptors_the_whole_tree_still_ends(how, run_host):
    program = f"""
        session = (block := hagicode.sync.open_session('stand-in')).__enter__()
        session.run({FAMILY!r})
        with limited(resource.RLIMIT_NOFILE, 3):  # What the session gives back cannot be used again either.
            if {how == "close"}:
                block.__exit__(None, None, None)
            else:
                with contextlib.suppress(hagicode.TurnFailed):
                    session.run('pause()', timeout=0.05)
        print(running('cli', 'child'), os.listdir(os.environ['TMPDIR']))
    """
    assert run_host(HELPERS, program) == ["[] []"]


def test_without_descriptors_or_a_guardian_the_cli_still_ends(run_host):
    program = """
        with hagicode.sync.open_session('stand-in') as session:
            session.run("stubborn(); note('cli', os.getpid()); child('child'); say('x')")
            (guardian,) = [child for child in psutil.Process().children() if child.cmdline()[-1].endswith('tree.py')]
            guardian.kill()
            with limited(resource.RLIMIT_NOFILE, 3), contextlib.suppress(hagicode.TurnFailed):
                session.run('pause()', timeout=0.05)
            print(running('cli', 'child'))
            [os.unlink(entry.path + '/private') or os.rmdir(entry) for entry in os.scandir(os.environ['TMPDIR'])]
    """
    assert run_host(HELPERS, program) == ["[]"]


ATTEMPT = """
import logging
logging.disable()
sys.unraisablehook = lambda _: None  # asyncio's own, about a loop that it could not build.

def attempt(shortage, **options):
    try:
        with shortage:
            return hagicode.sync.run('stand-in', 'say("works")', **options).text
    except hagicode.HagicodeError as error:
        assert not isinstance(error, hagicode.UsageError) and 'try again' in str(error), repr(error)
        assert 'Install' not in str(error) and 'version' not in str(error), str(error)
        return str(error)
hagicode.sync
"""


@pytest.mark.parametrize("options", [{}, {"ownership_file": "owned.json"}], ids=["plain", "owned"])
def test_a_start_names_the_lack_of_descriptors_wherever_it_strikes(options, run_host):
    program = f"""
        for count in range(30):
            print(outcome := attempt(descriptors_left(count), **{options}))
            if outcome == 'works':
                break
    """
    *failures, last = run_host(HELPERS, ATTEMPT, program)
    assert last == "works" and len(failures) > 5 and all("Too many open files" in line for line in failures)


def test_a_start_names_the_file_that_could_not_be_written(run_host):
    program = """
        print(attempt(limited(resource.RLIMIT_FSIZE, 0)))  # No temporary folder has been chosen yet.
        print(attempt(contextlib.nullcontext()))
        print(attempt(limited(resource.RLIMIT_FSIZE, 0)))
        print(attempt(limited(resource.RLIMIT_FSIZE, 10), ownership_file='owned.json'))
    """
    assert ["File too large" in line for line in run_host(HELPERS, ATTEMPT, program)] == [True, False, True, True]


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize("number", [errno.ENOMEM, errno.EAGAIN, errno.ENOSPC, errno.ENFILE])
async def test_a_failed_fork_is_not_blamed_on_the_program(number, monkeypatch, anyio_backend):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(subprocess.Popen, "_execute_child", fail)  # Root is exempt from the real limits.
    for start in (run_command([sys.executable, "-V"]), hagicode.run("stand-in", "pass")):
        with pytest.raises(hagicode.HagicodeError, match=os.strerror(number)) as failure:
            await start
        assert not isinstance(failure.value, hagicode.UsageError)


def test_a_turn_that_cannot_restart_its_cli_says_why_and_the_next_one_works(run_host):
    program = """
        with hagicode.sync.open_session('stand-in') as session:
            with contextlib.suppress(hagicode.TurnFailed):
                session.run('os._exit(1)')
            try:
                with descriptors_left(2), session.stream('pass') as turn:
                    list(turn)
            except hagicode.HagicodeError as error:
                print(isinstance(error, hagicode.UsageError), 'Too many open files' in str(error), turn.result.status)
            print(session.run('say(len(memory))').text)
    """
    assert run_host(HELPERS, program) == ["False True failed", "2"]
