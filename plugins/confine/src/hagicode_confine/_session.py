"""A session's sandbox: its home and login, and the notices that reach its turns."""

import contextlib
import logging
from collections.abc import AsyncIterator
from pathlib import Path

import anyio

from hagicode import Notice, Options, Provider
from hagicode.plugin import RunningTurn, Spawn, TurnControl
from hagicode_confine._home import Login, cut_links, open_home
from hagicode_confine._layout import Layout
from hagicode_confine._sandbox import Sandbox

log = logging.getLogger("hagicode")

_MOST_NOTICES = 20  # For one turn.
_LOGIN_SECONDS = 2

_processes: list["_Process"] = []


class _Process:
    def __init__(self, spawn: Spawn, layout: Layout, provider: Provider, running_turn: RunningTurn) -> None:
        self.running_turn = running_turn
        self.sandbox = Sandbox(spawn, layout, provider, self._warn)
        self._waiting: list[str] = []
        self._said: set[str] = set()

    def _warn(self, message: str) -> None:
        if message in self._said or len(self._said) >= _MOST_NOTICES:
            return
        self._said.add(message)
        if turn := self.running_turn():
            turn.emit(Notice("warning", message))
        else:
            self._waiting.append(message)

    def begin(self, turn: TurnControl) -> None:
        self._said, self._waiting = set(waiting := self._waiting), []
        for message in waiting:
            turn.emit(Notice("warning", message))

    def end(self) -> None:
        for message in self._waiting:
            log.warning("%s", message)


@contextlib.asynccontextmanager
async def prepare(provider: Provider, layout: Layout, options: Options, scratch: Path) -> AsyncIterator[Options]:
    """Before `build_command`, which may read the home."""
    workspace, login = str(options.workdir), Login(layout, provider.footprint.login_files)

    def open_and_lend() -> None:
        open_home(layout, workspace, must_be_clean="endpoint" in options.plugin_options)
        login.lend()

    async def keep_in_step() -> None:
        while layout.takes_login:
            await anyio.sleep(_LOGIN_SECONDS)
            login.exchange()

    await anyio.to_thread.run_sync(open_and_lend)
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(keep_in_step)
            yield options
            tasks.cancel_scope.cancel()
    finally:
        login.exchange()
    await anyio.to_thread.run_sync(cut_links, layout.private_home, workspace, abandon_on_cancel=True)


@contextlib.asynccontextmanager
async def launch(provider: Provider, layout: Layout, running_turn: RunningTurn, spawn: Spawn) -> AsyncIterator[Spawn]:
    process = _Process(spawn, layout, provider, running_turn)
    try:
        async with process.sandbox.open() as outer:
            _processes.append(process)
            try:
                yield outer
            finally:
                _processes.remove(process)
            await process.sandbox.inspect()
    finally:
        process.end()


@contextlib.asynccontextmanager
async def around(turn: TurnControl) -> AsyncIterator[None]:
    for process in _serving(turn):
        process.begin(turn)
    yield
    with anyio.move_on_after(0.3 if turn.is_stopping else None):  # It is done again when the process ends.
        for process in _serving(turn):
            await process.sandbox.inspect()


def _serving(turn: TurnControl) -> list[_Process]:
    return [process for process in list(_processes) if process.running_turn() is turn]
