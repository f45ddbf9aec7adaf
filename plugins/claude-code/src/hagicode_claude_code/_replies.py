"""How each of the main agent's replies bears on the one before: it replaces, continues or repeats it."""

from collections.abc import Iterator

import attrs

from hagicode.plugin import Mapped, NextMessage, RestartMessage

ABANDONED = "hagicode_abandoned"

_GOES_ON_AFTER = ("max_tokens", "model_context_window_exceeded", ABANDONED)


@attrs.define
class Replies:
    id: str = ""
    stop: str = ""
    # Whether deltas have come for a block that has not yet come whole.
    has_streamed: bool = False

    def begin(self, id: str) -> Iterator[Mapped]:
        """Text is void only once another reply takes its place, so a turn that fails or is stopped keeps it."""
        if self.stop == "refusal" or (self.stop == ABANDONED and self.has_streamed):
            yield RestartMessage()
        yield NextMessage(continues=self.stop in _GOES_ON_AFTER)
        self.id, self.stop, self.has_streamed = id, "", False

    def begin_block(self) -> Iterator[Mapped]:
        """The blocks that came whole outlast a stream that breaks: the model goes on from them."""
        if not self.has_streamed:
            yield NextMessage(continues=True)
