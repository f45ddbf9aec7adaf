"""Finds the reply that gave a turn's answer, among those for titles, summaries and subagents."""

from hagicode import Event, TextDelta, TextDiscarded, Usage
from hagicode_gateway._dialects import Finish, Reply, squeezed


class Answer:
    def __init__(self) -> None:
        self._speech: list[str] = []
        self._replies: list[tuple[int, Reply]] = []

    @property
    def has_speech(self) -> bool:
        return any(self._speech)

    def see(self, item: Event | Usage) -> None:
        match item:
            case TextDelta(text, parent_id=None):
                self._speech.append(text)
            case TextDiscarded(text, parent_id=None):
                self._speech = ["".join(self._speech).removesuffix(text)]

    def expect(self, thread: int | None, reply: Reply) -> None:
        if thread is not None:
            self._replies.append((thread, reply))

    def finish(self) -> Finish | None:
        """How the answer ended, or `None` if no reply can be told to have given it."""
        if not self._replies:
            return None
        (own_thread, _), (last_thread, last) = self._replies[0], self._replies[-1]
        if last_thread == own_thread and last.finish is None:  # It failed or broke off, and the CLI knows more.
            return None
        # A reply without text leaves nothing to compare, so only its place in the agent's own thread speaks for it.
        silent_end = last.finish if last_thread == own_thread and not last.tail else None
        if silent_end not in (None, "end"):
            return silent_end
        speech = squeezed("".join(self._speech))
        spoken = [(thread, reply) for thread, reply in self._replies if reply.tail and speech.endswith(reply.tail)]
        if not spoken:
            return None
        _, giver = ([pair for pair in spoken if pair[0] == own_thread] or spoken)[-1]
        if giver.calls_tools and giver is not last:
            return None if last.calls_tools else silent_end
        return None if giver.calls_tools and giver.finish == "end" else giver.finish
