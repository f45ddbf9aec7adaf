"""How far a turn has come. This is all that outlives an attempt."""

import contextlib
from collections.abc import Callable, Iterator

import anyio

from hagicode._contract.signals import End
from hagicode._results import Usage
from hagicode._session.clock import TurnClock
from hagicode._session.feed import Feed
from hagicode._tasks import Signal

CANCELLED = End(cancelled=True)


class Progress:
    def __init__(self, feed: Feed) -> None:
        self.feed, self.clock, self.changed = feed, TurnClock(), Signal()
        self.usage = Usage()
        self.stop: End | None = None
        self.on_stop: list[Callable[[], None]] = []
        self.on_usage: list[Callable[[Usage], None]] = []

    def add_usage(self, usage: Usage) -> None:
        self.usage += usage
        for watcher in self.on_usage:
            watcher(usage)

    def request_stop(self, reason: End) -> None:
        """The first reason counts."""
        if self.stop is None:
            self.stop = reason
            for action in self.on_stop:
                action()
            self.changed.fire()

    @contextlib.contextmanager
    def until_stopped(self) -> Iterator[anyio.CancelScope]:
        with anyio.CancelScope() as scope:
            self.on_stop.append(scope.cancel)
            try:
                yield scope
            finally:
                self.on_stop.remove(scope.cancel)
