"""Which of a turn's messages make up its answer."""

from collections.abc import Iterator

import attrs
from attrs import field

from hagicode import TextDelta, TextDiscarded
from hagicode.plugin import KeepAnswer, Mapped, NextMessage, RestartMessage

_BETWEEN_PARTS = "\n\n"


@attrs.define
class Message:
    """`is_kept` says that the core was told to keep some of it, although it is no finished part of the answer."""

    id: str = ""
    pieces: list[str] = field(factory=list)
    is_whole: bool = False
    is_kept: bool = False


@attrs.define
class Speech:
    """One thread's latest message. It replaces the one before, unless that was a `partial_answer` and `keeps_parts`."""

    keeps_parts: bool = False
    has_parts: bool = False
    message: Message = field(factory=Message)

    def _discard(self, parent: str | None) -> Iterator[Mapped]:
        text, self.message = "".join(self.message.pieces), Message()
        if text:
            yield TextDiscarded(text, parent_id=parent)

    def start(self, id: str, parent: str | None) -> Iterator[Mapped]:
        if self.has_parts or self.message.is_kept:  # A comment between two parts belongs to neither.
            yield from self._discard(parent)
        self.message = Message(id)
        if parent is None:
            yield NextMessage()
        if self.has_parts:
            self.message.pieces.append(_BETWEEN_PARTS)
            yield TextDelta(_BETWEEN_PARTS)

    def complete(self, id: str, phase: str, text: str, parent: str | None) -> Iterator[Mapped]:
        if id != self.message.id:
            yield from self.start(id, parent)
        pieces = self.message.pieces
        self.message.is_whole = True
        if not text:
            yield from self._discard(parent)
            return
        if len(pieces) == int(self.has_parts):  # It came without deltas.
            pieces.append(text)
            yield TextDelta(text, parent_id=parent)
        if self.keeps_parts and phase == "partial_answer":
            self.has_parts, self.message = True, Message()
            yield KeepAnswer()

    def before_a_call(self, parent: str | None) -> Iterator[Mapped]:
        """A script can make a call in the midst of a message, which the core would take for the message's end."""
        if parent is None and self.message.pieces and not self.message.is_whole:
            self.message.is_kept = True
            yield KeepAnswer()

    def retry(self, parent: str | None, *, was_filtered: bool) -> Iterator[Mapped]:
        """Codex asks the model again. A message that was whole before the break stands."""
        if self.message.is_whole and not was_filtered:
            return
        if parent is not None or self.message.is_kept or self.has_parts:
            yield from self._discard(parent)
        else:
            self.message = Message()
            yield RestartMessage()
