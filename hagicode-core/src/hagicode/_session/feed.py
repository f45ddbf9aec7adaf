"""A turn's events on their way to the caller, and the answer that they add up to."""

import itertools
import logging
from collections.abc import Callable, Sequence

from hagicode._events import Event, TextDelta, TextDiscarded, ThoughtDelta, ToolCall, ToolResult, ToolUpdate
from hagicode._session.answer import AnswerText
from hagicode._tasks import Signal

log = logging.getLogger("hagicode")

_BACKLOG_BYTES = 128 * 1024


class Feed:
    def __init__(self, watchers: list[Callable[[Event], None]], *, buffered: bool) -> None:
        self.last_type: str | None = None
        self.arrived = Signal()
        self.answer = AnswerText()
        self._has_called = False
        self._watchers, self._buffered = watchers, buffered
        self._waiting: list[Event] = []
        self._unwatched: list[Sequence[Event]] = []
        self._backlog = 0
        self._open_calls: dict[str, ToolCall] = {}

    @property
    def is_empty(self) -> bool:
        return not self._has_called and not self.answer.text.strip()

    @property
    def is_behind(self) -> bool:
        return self._backlog > _BACKLOG_BYTES and bool(self._waiting)

    def note_read(self, size: int) -> None:
        self._backlog = self._backlog + size if self._waiting else size

    def take(self) -> list[Event]:
        taken, self._waiting = self._waiting, []
        return taken

    def watch(self, watcher: Callable[[Event], None]) -> None:
        self._watchers.append(watcher)

    def stop_buffering(self) -> None:
        self._buffered = False

    def restart_message(self) -> None:
        if void := self.answer.latest_message:
            self.add(TextDiscarded(void))

    def add_deltas(self, deltas: Sequence[TextDelta | ThoughtDelta]) -> None:
        if speech := "".join([d.text for d in deltas if type(d) is TextDelta and d.parent_id is None]):
            self.answer.add(speech)
        if self._backlog > 4 * _BACKLOG_BYTES and self._waiting:
            # Reading cannot pause while a turn stops; joined deltas keep the memory flat.
            runs = itertools.groupby(deltas, lambda delta: (type(delta), delta.parent_id))
            deltas = [cls("".join(delta.text for delta in run), parent_id=parent) for (cls, parent), run in runs]
        self._publish(deltas)

    def add(self, event: Event) -> None:
        if isinstance(event, TextDelta | ThoughtDelta):
            return self.add_deltas([event])
        if isinstance(event, ToolCall):
            if event.id in self._open_calls:
                return
            self._open_calls[event.id] = event
            self._has_called = True
            if event.parent_id is None:
                self.answer.next_message()
        elif isinstance(event, TextDiscarded) and event.parent_id is None:
            self.answer.discard(event.text)
        elif isinstance(event, ToolUpdate | ToolResult):
            if event.id not in self._open_calls:  # An earlier turn's, or a repeat.
                return
            if isinstance(event, ToolResult):
                del self._open_calls[event.id]
        self._publish([event])

    def close_calls(self) -> None:
        for call in list(self._open_calls.values()):
            self.add(ToolResult(call.id, "The turn ended before this call did.", True, parent_id=call.parent_id))

    def _publish(self, events: Sequence[Event]) -> None:
        self.last_type = events[-1].type
        if self._buffered or events[-1].type == "turn.ended":
            self._waiting += events
            self.arrived.fire()
        # A watcher may cause further events. Those wait their turn, so that all see one order.
        self._unwatched.append(events)
        if len(self._unwatched) == 1:
            try:
                for batch in self._unwatched:
                    self._show(batch)
            finally:
                self._unwatched.clear()

    def _show(self, events: Sequence[Event]) -> None:
        for watcher in list(self._watchers):
            try:
                for event in events:
                    watcher(event)
            except Exception:
                log.exception("A plugin's watch_turn function failed, and sees no more of this turn")
                self._watchers.remove(watcher)
