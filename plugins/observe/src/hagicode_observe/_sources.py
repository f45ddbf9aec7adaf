"""The latest word of each source: status sequence, title, hooks and screen."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs

from hagicode_observe import _status
from hagicode_observe._adapters.base import Adapter
from hagicode_observe._screen import Emulator
from hagicode_observe._states import FINAL, IDLE, Mode, Reading, State

_PAUSE_SECONDS = 0.03  # A pause in the output is most likely the end of a frame.
_LOOK_SECONDS = 0.1
_CONFIDENCES = ("low", "medium", "high")


class Word(NamedTuple):
    """A source's reading, and since when it has said so."""

    source: str
    reading: Reading | None = None
    since: float = -math.inf

    @property
    def state(self) -> State | None:
        return self.reading.state if self.reading else None

    def then(self, reading: Reading | None, now: float) -> "Word":
        if reading and not reading.detector:
            reading = attrs.evolve(reading, detector=self.source)
        return self if reading == self.reading else Word(self.source, reading, now)


class Sources:
    def __init__(self, adapter: Adapter, mode: Mode, emulator: Emulator) -> None:
        self._adapter, self._mode, self._emulator = adapter, mode, emulator
        self._records = _status.Status(idle_means_interrupted=adapter.idle_means_interrupted)
        self._status, self._title = Word("status"), Word("title")
        self.hook, self.screen = Word("hook"), Word("screen")
        self.title = ""
        self.next_look = math.inf
        self._latest_look = math.inf
        self._hooks_began_turn = False
        self._conversation: str | None = None
        self._rang = False

    @property
    def leader(self) -> Word:
        """The best source that has spoken."""
        if self._mode == "config":
            return self.hook
        words = [self._status, self._title, *[self.hook] * self._adapter.hooks_are_complete]
        return next((word for word in words if word.reading), self.screen)

    def hear_output(self, data: bytes, now: float, *, answer_queries: bool) -> tuple[str, list[Word]]:
        """Gives the replies that the program is owed, and each word that the status or the title had on the way."""
        replies, words = "", []
        for kind, text in self._emulator.feed(data):
            number, _, body = text.partition(";")
            if kind not in ("reply", "bell") and number in ("0", "2"):
                self.title = body
            if kind == "reply":
                replies += text * answer_queries
            elif kind == "bell":
                self._rang = self._adapter.bell_ends_turn
            elif self._mode == "config":
                continue
            elif text == _status.PROBE:
                replies += _status.PROBE_REPLY
            elif number == "7501":
                self._records.update(body)
                self._status = self._status.then(self._records.reading, now)
                words.append(self.leader)
            elif number in ("0", "2"):
                self._title = self._title.then(self._adapter.read_title(body), now)
                words.append(self.leader)
        self._latest_look = min(self._latest_look, now + _LOOK_SECONDS)
        self.next_look = min(now + _PAUSE_SECONDS, self._latest_look)
        return replies, words

    def look(self, now: float) -> None:
        if self.next_look == math.inf:
            return
        self.next_look = self._latest_look = math.inf
        reading = self._adapter.read_screen(self._emulator.screen())
        if self._rang and (reading is None or reading.confidence == "low"):
            reading = Reading(State.TURN_COMPLETE_WAITING, confidence="low", detector="bell")
        self._rang = False
        self.screen = self.screen.then(reading, now)

    def hear_hook(self, payload: Mapping[str, Any], now: float) -> None:
        reading, last = self._adapter.read_hook(payload), self.hook.reading
        if self._mode == "pty_fallback" or reading is None or reading.state in FINAL:
            return  # Only the process itself says that it has ended.
        if self._conversation and reading.conversation not in (None, self._conversation):
            return  # An agent that this one runs as a tool inherits the way to our receiver.
        is_weaker = last and _CONFIDENCES.index(reading.confidence) < _CONFIDENCES.index(last.confidence)
        if is_weaker and reading.state is self.hook.state:
            return
        if reading.state not in IDLE:
            self._hooks_began_turn = True
            self._conversation = reading.conversation or self._conversation
        self.hook = self.hook.then(reading, now)

    def begin_turn(self) -> None:
        """Forgets the last turn's ending, unless the hooks are ahead and already speak of this one."""
        if not self._hooks_began_turn and self.hook.state in IDLE:
            self.hook = Word("hook")

    def end_turn(self) -> None:
        self._hooks_began_turn, self._conversation = False, None
