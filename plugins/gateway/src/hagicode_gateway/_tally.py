"""Adds up calls. The totals are running ones, so that a call takes no longer for those before it."""

from collections.abc import Iterable

import attrs

from hagicode import Usage
from hagicode_gateway import _prices
from hagicode_gateway._call import Call
from hagicode_gateway._dialects import Reply

_NOTHING = Usage()


def tokens_of(usage: Usage) -> int:
    counts = usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens
    return sum(filter(None, counts))


class Tally:
    def __init__(self, url: str) -> None:
        self._url = url
        self._open: dict[Call, Usage] = {}
        self._unpriced: list[tuple[str, Reply]] = []  # Calls that were over before the prices had loaded.
        self._closed = self._guessed = Usage()
        self._lacks_a_price = False

    def update(self, call: Call) -> bool:
        """Says whether the endpoint has counted anything new."""
        if call.reply.usage == self._open.get(call, _NOTHING):
            return False
        self._open[call] = call.reply.usage
        return True

    def close(self, call: Call) -> None:
        if self._open.pop(call, None) is not None:
            self._closed += call.reply.usage
            self._unpriced.append((call.model, call.reply))
        self._guessed = self.guessed([call])

    def reported(self) -> Usage:
        """What the endpoint has counted. One call without a price makes the whole cost unknown."""
        if not _prices.are_loaded():
            return sum(self._open.values(), self._closed)
        while self._unpriced:
            self._closed += self._cost(*self._unpriced.pop())
        total = sum((usage + self._cost(call.model, call.reply) for call, usage in self._open.items()), self._closed)
        return attrs.evolve(total, cost=None) if self._lacks_a_price else total

    def guessed(self, calls: Iterable[Call]) -> Usage:
        """What it has not counted, of the calls that are over and of these."""
        total = self._guessed
        for call in calls:
            if tokens_of(guess := call.unreported()):
                cost = _prices.cost_of(guess, self._url, call.model, Reply()) if _prices.are_loaded() else None
                total += attrs.evolve(guess, cost=cost)
        return total

    def _cost(self, model: str, reply: Reply) -> Usage:
        cost = _prices.cost_of(reply.usage, self._url, model, reply)
        self._lacks_a_price |= cost is None
        return Usage(cost=cost)
