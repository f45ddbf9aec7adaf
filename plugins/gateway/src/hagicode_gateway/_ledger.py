"""A turn's model calls: their usage, and whether another may be made. It goes on counting until the next turn."""

import contextlib
from collections.abc import AsyncIterator

import anyio

from hagicode import Notice, Options
from hagicode.plugin import TurnControl
from hagicode_gateway import _prices
from hagicode_gateway._answer import Answer
from hagicode_gateway._call import Call
from hagicode_gateway._server import Refusal
from hagicode_gateway._tally import Tally, tokens_of


def limit_of(options: Options, name: str) -> float | None:
    """A limit of the option `budget`, which another plugin owns."""
    return getattr(options.plugin_options.get("budget"), name, None)


def no_price(model: str) -> str:
    return f"No price is known for the model {model[:100]!r}, so limit `tokens` instead of `cost`"


class Ledger:
    """Without a `turn`, it is for the calls before a process's first turn."""

    def __init__(self, options: Options, turn: TurnControl | None = None) -> None:
        self.answer = Answer()
        self.has_calls = False
        self._url: str = options.plugin_options["endpoint"].url
        self._most_tokens, self._most_cost = limit_of(options, "tokens"), limit_of(options, "cost")
        self._turn = turn  # Only while it runs.
        self._was_stopped = False
        self._tally = Tally(self._url)
        self._open: dict[Call, anyio.CancelScope] = {}
        self._changed = anyio.Event()
        self._warnings: set[str] = set()

    @contextlib.asynccontextmanager
    async def admitting(self, call: Call) -> AsyncIterator[None]:
        """Raises `Refusal` if the call may not be made, or must end."""
        await self._wait_for_leave(call)
        self.has_calls = True
        self.answer.expect(call.thread, call.reply)
        try:
            with anyio.CancelScope() as self._open[call]:
                yield
        finally:
            scope = self._open.pop(call)
            self._tally.close(call)
            self._note_change()
        if scope.cancelled_caught:
            raise _stopped()

    def count(self, call: Call) -> None:
        if self._tally.update(call):
            self.report()

    def report(self) -> None:
        """Tells the turn, whose budget may then stop it."""
        if self._turn:
            self._turn.replace_usage(self._tally.reported())

    async def go_on(self) -> None:
        """Once the turn is stopping, nothing more passes. The refusal waits, or the CLI would show it, or try again."""
        if self._is_stopped:
            while self._turn:
                await self._changed.wait()
            raise _stopped()

    def warn(self, message: str) -> None:
        if self._turn and message not in self._warnings:
            self._warnings.add(message)
            self._turn.emit(Notice("warning", message))

    def end_calls_if_stopped(self) -> None:
        for scope in self._open.values() if self._is_stopped else ():
            scope.cancel()

    def close(self) -> None:
        self._was_stopped, self._turn = self._is_stopped, None
        self.end_calls_if_stopped()
        self._note_change()

    @property
    def _is_stopped(self) -> bool:
        return self._turn.is_stopping if self._turn else self._was_stopped

    async def _wait_for_leave(self, call: Call) -> None:
        if self._most_cost is not None:
            await _prices.load()
        await self.go_on()
        # Calls in parallel would all be let through on the same remainder.
        while self._open and self._spent(with_open_calls=True):
            await self._changed.wait()
            await self.go_on()
        problem = self._spent()
        if not problem and self._most_cost is not None and not _prices.has_price(self._url, call.model):
            problem = no_price(call.model)
        if problem:
            if self._turn and call.thread is not None:  # A title is not worth the turn.
                self._turn.stop("budget", problem)
                await self.go_on()
            raise Refusal(400, f"The gateway did not forward this call. {problem}.")

    def _spent(self, *, with_open_calls: bool = False) -> str | None:
        if self._most_tokens is None and self._most_cost is None:
            return None
        guess = self._tally.guessed(self._open if with_open_calls else ())
        usage, about = self._tally.reported() + guess, "about " if tokens_of(guess) else ""
        if self._most_tokens is not None and (tokens := tokens_of(usage)) >= self._most_tokens:
            return f"The turn used {about}{tokens:,} tokens, and its budget is {self._most_tokens:,}"
        if self._most_cost is not None and (cost := round(usage.cost or 0, 9)) >= self._most_cost:
            return f"The turn cost {about}${cost:g}, and its budget is ${self._most_cost:g}"
        return None

    def _note_change(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()


def _stopped() -> Refusal:
    return Refusal(400, "The gateway did not forward this call, since its turn was stopped.")
