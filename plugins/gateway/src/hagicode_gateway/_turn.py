"""Gives a turn the usage and the stop reason that its model calls show."""

import contextlib
import weakref
from collections.abc import AsyncIterator

import anyio
from anyio.lowlevel import RunVar

from hagicode import Options, Provider
from hagicode.plugin import RunningTurn, TurnControl
from hagicode_gateway import _prices
from hagicode_gateway._ledger import Ledger

_SECONDS_FOR_PRICES = 10
_POLL_SECONDS = 0.02

_ledgers: dict[str, Ledger] = {}  # By running turn.
_all_books = RunVar["weakref.WeakSet[Books]"]("books")  # Of this event loop.


class Books:
    """One process's ledgers. Between turns the last one holds, so a stop or a spent budget lasts."""

    def __init__(self, options: Options, running_turn: RunningTurn) -> None:
        self._latest, self._running_turn = Ledger(options), running_turn
        _all_books.set(others := _all_books.get(weakref.WeakSet()))
        others.add(self)

    def current(self) -> Ledger:
        if turn := self._running_turn():
            self._latest = _ledgers.get(turn.id, self._latest)
        return self._latest


@contextlib.asynccontextmanager
async def metered(turn: TurnControl, provider: Provider, options: Options) -> AsyncIterator[None]:
    _ledgers[turn.id] = ledger = Ledger(options, turn)
    ledger.report()  # From the start, or watchers would count the CLI's figures as well.
    turn.watch(ledger.answer.see)
    try:
        yield
        ledger.end_calls_if_stopped()
        await _wait_for_prices(turn, ledger)
        ledger.report()
        # A CLI that can always tell knows better what it did with a reply.
        may_not_tell = "stop_reason" not in provider.capabilities or "stop_reason" in provider.limits
        if may_not_tell and not turn.is_stopping and (finish := ledger.answer.finish()):
            turn.replace_stop_reason(finish)
        if ledger.answer.has_speech and not ledger.has_calls and not turn.prompt.interpret:
            ledger.warn("The agent answered, but no model call came through `endpoint`. Check the CLI's own settings.")
    finally:
        for books in _all_books.get(weakref.WeakSet()):  # Also a turn that made no call must become its process's last.
            books.current()
        del _ledgers[turn.id]
        ledger.close()


async def _wait_for_prices(turn: TurnControl, ledger: Ledger) -> None:
    """They have been loading since the process started. A stop does not wait for them."""
    with anyio.move_on_after(_SECONDS_FOR_PRICES):
        while ledger.has_calls and not _prices.are_loaded() and not turn.is_stopping:  # noqa: ASYNC110
            await anyio.sleep(_POLL_SECONDS)
