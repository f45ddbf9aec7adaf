"""`hagicode watch`."""

import contextlib
import functools
import os
import signal
import sys
import typing
from collections.abc import AsyncIterator
from pathlib import Path

import anyio
import click
import psutil

from hagicode import InvalidOption
from hagicode_console import printable
from hagicode_observe._commands.own_terminal import OwnTerminal
from hagicode_observe._runtime import require_terminals
from hagicode_observe._states import Change, Mode
from hagicode_observe._watched import Attachment, Request, Watched


class _EventFile:
    def __init__(self, path: str | None) -> None:
        self._path = path
        self.problem: str | None = None
        try:
            # Messages quote the agent's commands, so the file is the user's alone.
            self._descriptor = os.open(path or os.devnull, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise InvalidOption(f"{path} cannot be written: {error.strerror}. Name another events file.") from None
        os.set_blocking(self._descriptor, False)  # A pipe that nobody reads must not freeze the agent.

    def write(self, change: Change) -> None:
        try:
            os.write(self._descriptor, f"{change.to_json()}\n".encode())
        except OSError as error:
            self.problem = f"Warning: {self._path} lacks some events: {error.strerror}."


@click.command()
@click.argument("agent")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("--events", metavar="FILE", help="Append each change to FILE, as a line of JSON.")
@click.option("--mode", type=click.Choice(typing.get_args(Mode)), default="hybrid", show_default=True)
@click.option("--executable", metavar="PATH", help="The program, if it is not AGENT itself.")
def watch(agent: str, args: tuple[str, ...], events: str | None, mode: Mode, executable: str | None) -> None:
    """Run AGENT in this terminal, and report its state. Its own arguments follow `--`."""
    require_terminals()
    own, file = OwnTerminal(), _EventFile(events)
    job = [sys.executable, "-I", "-S", str(Path(__file__).with_name("job.py"))]
    attachment = Attachment(show=own.show, modes=own.modes, wrapper=job)
    request = Request(agent=agent, args=args, mode=mode, size=own.size(), executable=executable, attachment=attachment)
    code = anyio.run(functools.partial(_watch, request, own, file))
    if file.problem:
        click.echo(printable(file.problem), err=True)
    sys.exit(code if code >= 0 else 128 - code)


async def _watch(request: Request, own: OwnTerminal, file: _EventFile) -> int:
    watched = Watched(request, file.write)
    ending = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
    with anyio.open_signal_receiver(signal.SIGWINCH, signal.SIGCHLD, *ending) as signals:
        await watched.start()
        own.make_raw()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_pass_keys, own, watched)
                tasks.start_soon(_pass_signals, signals, own, watched)
                await watched.run()
                tasks.cancel_scope.cancel()
        finally:
            own.restore()
    return watched.observer.current.exit_code or 0


async def _pass_keys(own: OwnTerminal, watched: Watched) -> None:
    last = b"\n"
    while keys := await own.read():
        await watched.pty.write(last := keys)
    if not own.modes:  # A terminal's end of input is Ctrl-D at the start of a line.
        await watched.pty.write(b"\x04" if last.endswith(b"\n") else b"\x04\x04")


async def _pass_signals(signals: AsyncIterator[signal.Signals], own: OwnTerminal, watched: Watched) -> None:
    async for number in signals:
        with contextlib.suppress(psutil.Error):
            job = psutil.Process(watched.pty.pid)
            if number == signal.SIGCHLD and job.status() == psutil.STATUS_STOPPED:
                await anyio.sleep(0.05)  # For what the agent wrote in order to hand the terminal back.
                own.restore()
                os.kill(0, signal.SIGTSTP)
                own.make_raw()
                job.resume()
            elif number not in (signal.SIGCHLD, signal.SIGWINCH):
                watched.note_members()
                job.send_signal(number)
        if (size := own.size()) != watched.size:
            watched.resize(*size)
