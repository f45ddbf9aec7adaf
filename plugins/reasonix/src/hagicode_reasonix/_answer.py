"""Reasonix streams a retry straight after a broken stream's fragment. Only its final status shows the seam."""

import attrs

from hagicode import Notice, TextDelta, TextDiscarded
from hagicode.plugin import Mapped

_NEVER_CLIPPED_CHARACTERS = 4000  # The status holds at most 16 kB of the answer.


@attrs.define
class LastReply:
    _pieces: list[str] = attrs.field(factory=list)
    _is_over: bool = False

    def add(self, text: str) -> None:
        if self._is_over:
            self._pieces, self._is_over = [], False
        self._pieces.append(text)

    def close(self) -> None:
        self._is_over = True

    def corrections(self, summary: str) -> list[Mapped]:
        """What makes the streamed reply begin where `summary`, Reasonix's own copy of it, does."""
        streamed, summary = "".join(self._pieces), summary.strip()
        if len(summary) > _NEVER_CLIPPED_CHARACTERS:
            start = streamed.find(summary[:_NEVER_CLIPPED_CHARACTERS])
        else:
            start = streamed.rfind(summary) if summary and streamed.rstrip().endswith(summary) else 0
        if start <= 0 or streamed[:start].isspace():
            return []
        notice = Notice("retry", "The model's stream broke, and the reply was started again.")
        return [notice, TextDiscarded(streamed), TextDelta(streamed[start:])]
