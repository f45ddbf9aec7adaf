"""The agent's own speech: where its messages begin and end."""

from hagicode import TextDelta
from hagicode.plugin import Frame, Mapped, NextMessage, RestartMessage, as_str
from hagicode_acp._requests import withdraw_ended
from hagicode_acp._state import NOBODY, State, Turn
from hagicode_acp._tools import end_silent_calls


def map_speech(text: str, update: Frame, turn: Turn, state: State) -> list[Mapped]:
    items = _change_message(update, turn, state)
    is_first = not turn.is_mid_message
    if is_first and not (text := state.quirks.opening(text)):
        return items
    turn.has_output = turn.spoke_last = turn.is_mid_message = True
    turn.declined_last = False
    if is_first:
        items += withdraw_ended(end_silent_calls(turn, state), turn, state)
    if is_first and state.quirks.may_be_error(text):
        items += release(turn)
        turn.held = text
        return items
    state.speaking = NOBODY if state.quirks.reads_every_chunk else state.session_id
    return [*items, *release(turn), TextDelta(text)]


def _change_message(update: Frame, turn: Turn, state: State) -> list[Mapped]:
    before, now = state.message_id, as_str(update.get("messageId"))
    items: list[Mapped] = []
    if before and now and now != before and (signal := state.quirks.next_message(update)):
        items = [*_close_message(signal, turn, state), signal]
    state.message_id = now or state.message_id
    return items


def follow_signals(items: list[Mapped], turn: Turn, state: State) -> list[Mapped]:
    """Keeps in step with a `NextMessage` or `RestartMessage` that a quirk put after the last speech in `items`."""
    for position, item in reversed(list(enumerate(items))):
        if isinstance(item, TextDelta) and item.parent_id is None:
            break
        if isinstance(item, NextMessage | RestartMessage):
            state.message_id = None  # The next id must not undo what the quirk said.
            return [*items[:position], *_close_message(item, turn, state), *items[position:]]
    return items


def _close_message(signal: NextMessage | RestartMessage, turn: Turn, state: State) -> list[Mapped]:
    state.speaking = NOBODY
    if isinstance(signal, RestartMessage):
        turn.held, turn.spoke_last, turn.is_mid_message = "", False, False
    elif not signal.continues:
        turn.is_mid_message = False
    return release(turn)


def release(turn: Turn | None) -> list[Mapped]:
    if turn is None or not turn.held:
        return []
    held, turn.held = turn.held, ""
    return [TextDelta(held)]
