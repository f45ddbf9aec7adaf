"""The ids under which the caller sees requests. A CLI may count from 0 in each process, or even in each turn."""

import os

_MOST_KEPT = 1000


class RequestIds:
    """None repeats in a conversation, so a late answer cannot meet another request."""

    def __init__(self, *, is_resumed: bool) -> None:
        # A provider's id is kept only while all earlier ones are known. Tests that script a request lean on that.
        self._given: set[str] | None = None if is_resumed else set()

    def next_for(self, own_id: str) -> str:
        if self._given is None or own_id in self._given or len(self._given) >= _MOST_KEPT:
            return f"{own_id}-{os.urandom(8).hex()}"
        self._given.add(own_id)
        return own_id
