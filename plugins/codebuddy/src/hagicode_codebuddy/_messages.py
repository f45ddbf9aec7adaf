"""Which messages of a turn CodeBuddy gave up. It says that it retries, but not whose reply."""

import attrs
from attrs import field

from hagicode import TextDelta, TextDiscarded
from hagicode.plugin import Mapped, RestartMessage


@attrs.define
class _Message:
    id: str
    pieces: list[str] = field(factory=list)
    may_be_broken: bool = False


@attrs.define
class OpenMessages:
    """The replies that are still streaming, by the `parent_id` of their speaker."""

    _open: dict[str | None, _Message] = field(factory=dict)

    def add(self, delta: TextDelta, id: str) -> list[Mapped]:
        """Gives what must come before `delta`."""
        message, before = self._open.get(delta.parent_id), []
        if message is None or message.id != id:
            before = self.close(delta.parent_id)
            message = self._open[delta.parent_id] = _Message(id)
        message.may_be_broken = False
        if delta.parent_id is not None:  # The core keeps the agent's own.
            message.pieces.append(delta.text)
        return before

    def note_retry(self) -> None:
        for message in self._open.values():
            message.may_be_broken = True

    def note_whole_reply(self) -> None:
        self._open = {speaker: message for speaker, message in self._open.items() if message.may_be_broken}

    def is_streaming(self, speaker: str | None) -> bool:
        return speaker in self._open and not self._open[speaker].may_be_broken

    def close(self, speaker: str | None) -> list[Mapped]:
        """The speaker has gone on to something else. Gives what voids its message, if that broke."""
        message = self._open.pop(speaker, None)
        if message is None or not message.may_be_broken:
            return []
        return [RestartMessage() if speaker is None else TextDiscarded("".join(message.pieces), parent_id=speaker)]
