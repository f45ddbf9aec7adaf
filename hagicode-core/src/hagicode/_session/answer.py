"""The answer that a turn's speech adds up to."""


class AnswerText:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._kept = self._message_start = 0
        self._is_stale = False

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @property
    def latest_message(self) -> str:
        return "".join(self._pieces[self._message_start :])

    def next_message(self, *, continues: bool = False) -> None:
        """The answer so far stays until other text comes: a last message may be empty."""
        self._message_start = len(self._pieces)
        self._is_stale = self._is_stale or not continues

    def keep(self) -> None:
        if not self._is_stale:
            self._kept = self._message_start = len(self._pieces)

    def take(self) -> str:
        """An ended turn is in a reference cycle, and would hold every delta until a full collection."""
        text, self._pieces = self.text, []
        self._kept = self._message_start = 0
        return text

    def start_over(self) -> None:
        self._kept = 0
        self.next_message()

    def add(self, speech: str) -> None:
        if self._is_stale:
            del self._pieces[self._kept :]
            self._message_start, self._is_stale = self._kept, False
        self._pieces.append(speech)

    def discard(self, tail: str) -> None:
        left = len(tail)
        while left > 0 and self._pieces:
            left -= len(last := self._pieces.pop())
            if left < 0:
                self._pieces.append(last[:-left])
        self._message_start = min(self._message_start, len(self._pieces))
        self._kept = min(self._kept, len(self._pieces))
