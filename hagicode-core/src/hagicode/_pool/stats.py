"""A pool's counters."""

import logging
from collections.abc import Mapping
from typing import Literal

import attrs

log = logging.getLogger("hagicode.pool")


@attrs.frozen(kw_only=True)
class PoolStats:
    """Counts since the pool opened. `sessions` is how many it holds now; `providers` has the same for each."""

    hits: int = 0
    misses: int = 0
    evictions: int = 0
    faults: int = 0
    sessions: int = 0
    last_eviction: str | None = None
    last_fault: str | None = None
    providers: Mapping[str, "PoolStats"] = attrs.field(factory=dict)


class Counters:
    def __init__(self) -> None:
        self._total = PoolStats()
        self._providers: dict[str, PoolStats] = {}

    def count(self, provider: str, what: Literal["hits", "misses", "evictions", "faults"], reason: str = "") -> None:
        """`reason` is logged, so it holds neither a key nor anything that the CLI said."""

        def counted(stats: PoolStats) -> PoolStats:
            latest = {f"last_{what.removesuffix('s')}": reason} if reason else {}
            return attrs.evolve(stats, **{what: getattr(stats, what) + 1, **latest})

        self._total = counted(self._total)
        self._providers[provider] = counted(self._providers.get(provider, PoolStats()))
        log.log(logging.INFO if reason else logging.DEBUG, "%s: %s +1 %s", provider, what, reason)

    def snapshot(self, held: list[str]) -> PoolStats:
        counted = self._providers.copy()  # A metrics reader calls this from its own thread.
        providers = {name: attrs.evolve(stats, sessions=held.count(name)) for name, stats in counted.items()}
        return attrs.evolve(self._total, sessions=len(held), providers=providers)
