"""Tells the answer from a reply that Dsh prompts when an earlier turn's background job ends."""

import re

import attrs

from hagicode import ToolCall, ToolResult
from hagicode.plugin import End, Mapped

_STARTED = re.compile(r"\Astarted (subagent|background job) |; moved to background job ")
# After these too, Dsh prompts the model again about the work of this very turn.
_CONTINUING = ("send_message", "workflow", "create_goal", "update_goal")


@attrs.define
class BackgroundWork:
    """Nothing marks such a reply, but only a prompt of Dsh's own makes the model go on after a message with no call."""

    _began_earlier: bool = False
    _began_in_this_turn: bool = False
    _has_answered: bool = False
    _last_message_called_nothing: bool = False

    @property
    def is_the_subject(self) -> bool:
        has_answered = self._has_answered or self._last_message_called_nothing
        return has_answered and self._began_earlier and not self._began_in_this_turn

    def end_message(self) -> None:
        """Its calls, if it has any, come next."""
        self._has_answered |= self._last_message_called_nothing
        self._last_message_called_nothing = True

    def see(self, item: Mapped) -> None:
        if isinstance(item, ToolCall):
            self._last_message_called_nothing = False
            self._began_in_this_turn |= item.name in _CONTINUING
        elif isinstance(item, ToolResult) and _STARTED.search(item.output):
            self._began_in_this_turn = True
        elif isinstance(item, End):
            self._began_earlier |= self._began_in_this_turn
            self._began_in_this_turn = self._has_answered = self._last_message_called_nothing = False
