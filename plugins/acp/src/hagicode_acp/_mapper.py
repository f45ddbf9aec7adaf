"""Frames to events."""

from collections.abc import Sequence

import attrs

from hagicode import Notice, PlanUpdate, TextDelta, ThoughtDelta, Unrecognized
from hagicode.plugin import Frame, Mapped, RestartMessage, as_dict, as_dicts, as_str, hookimpl, plan_step
from hagicode_acp._ending import map_ending
from hagicode_acp._requests import map_request, parent_of, withdraw, withdraw_ended
from hagicode_acp._speech import follow_signals, map_speech, release
from hagicode_acp._state import NOBODY, State, Turn
from hagicode_acp._tools import map_tool
from hagicode_acp._usage import map_cost
from hagicode_acp._wire import our_meta

_HISTORY = {"user_message_chunk", "agent_message_chunk", "agent_thought_chunk", "tool_call", "tool_call_update"}
_PLANS = {"plan", "plan_update", "plan_removed"}
_FOR_AN_EDITOR = {
    "available_commands_update",
    "compaction_summary_chunk",
    "current_mode_update",
    "prompt_suggestions_update",
    "session_info_update",
}


@hookimpl
def map_event(frame: Frame, state: State) -> Sequence[Mapped]:
    """The hook for every ACP provider: import it into the plugin's module."""
    try:  # Nearly every frame is one more chunk of the message that is being spoken.
        params = frame["params"]
        update = params["update"]
        if update["sessionUpdate"] == "agent_message_chunk" and params["sessionId"] == state.speaking:
            text = update["content"]["text"]
            is_plain = text and type(text) is str and "id" not in frame and "_meta" not in update
            if is_plain and update.get("messageId") == state.message_id:
                return (TextDelta(text),)
    except (KeyError, TypeError):
        pass
    items = state.quirks.mapped(frame, _map_frame(frame, state))
    return follow_signals(items, state.turn, state) if state.turn else items


def _map_frame(frame: Frame, state: State) -> list[Mapped]:
    if "method" not in frame:
        match state.rpc.reply(frame):
            case ("session/prompt", reply) if state.turn is not None:
                return map_ending(reply, state.turn, state)
            case (_, reply):
                # Here rather than in the driver, to keep its order with the updates around it.
                _note_config(as_dict(reply.result), state)
                return [reply]
        return [Unrecognized(frame)]
    if "id" in frame:
        return [*release(state.turn), *map_request(frame, state)]
    params = as_dict(frame.get("params"))
    if frame["method"] == "$/cancel_request":
        return withdraw(state, lambda request: request.rpc_id == params.get("requestId"))
    items = _map_update(params, state) if frame["method"] == "session/update" else None
    return [Unrecognized(frame)] if items is None else items


def _note_config(holder: Frame, state: State) -> None:
    if isinstance(holder.get("configOptions"), list):
        state.config_options = as_dicts(holder["configOptions"])


def _map_update(params: Frame, state: State) -> list[Mapped] | None:
    update, turn = as_dict(params.get("update")), state.turn
    parent_id = parent_of(params, state) or state.quirks.parent(update)
    kind = as_str(update.get("sessionUpdate"))
    if kind in _HISTORY:
        if turn is None:  # History that a load replays, or the tail of a turn that has ended.
            state.replayed = True
            if state.history is not None and parent_id is None:
                state.history.append(update)
            return []
        return _map_activity(kind, update, parent_id, turn, state)
    if kind in _PLANS:
        return _map_plan(update, parent_id) if turn else []
    if kind == "usage_update":
        return [] if parent_id else map_cost(update, state)
    if kind == "config_option_update":
        _note_config({} if parent_id else update, state)
        return []
    if kind == "notice":
        words = filter(None, (as_str(update.get("title")), as_str(update.get("description"))))
        return [Notice("warning", ": ".join(words), parent_id=parent_id)]
    if kind == "compaction_update":
        is_done = turn is not None and update.get("status") == "completed"
        return [Notice("compaction", "The conversation was compacted.", parent_id=parent_id)] if is_done else []
    return [] if kind in _FOR_AN_EDITOR else None


def _map_activity(kind: str, update: Frame, parent_id: str | None, turn: Turn, state: State) -> list[Mapped] | None:
    if kind.startswith("tool_call"):
        state.speaking = NOBODY
        return withdraw_ended([*release(turn), *map_tool(update, parent_id, turn, state)], turn, state)
    text, message_id = as_dict(update.get("content")).get("text"), as_str(update.get("messageId"))
    if kind == "user_message_chunk" or text == "" or message_id in state.earlier_message_ids:
        return []
    if not isinstance(text, str):  # An image or a resource.
        turn.has_media = True
        return None
    if message_id:
        turn.message_ids.add(message_id)
    if "discarded" in (ours := our_meta(update)):
        state.speaking = NOBODY
        return [RestartMessage()]
    if ours.get("notice") in ("retry", "compaction", "warning"):
        return [Notice(ours["notice"], text.strip(), parent_id=parent_id)]
    if kind == "agent_thought_chunk":
        return [*release(turn), ThoughtDelta(text, parent_id=parent_id)]
    if notice := state.quirks.status_text(text, update):
        return [attrs.evolve(notice, parent_id=parent_id)]
    return [TextDelta(text, parent_id=parent_id)] if parent_id else map_speech(text, update, turn, state)


def _map_plan(update: Frame, parent_id: str | None) -> list[Mapped] | None:
    entries = (as_dict(update.get("plan")) or update).get("entries")
    if entries is None and update["sessionUpdate"] != "plan_removed":  # A plan in Markdown has no steps.
        return None
    steps = [plan_step(entry.get("content"), entry.get("status")) for entry in as_dicts(entries)]
    return [PlanUpdate(tuple(steps), parent_id=parent_id)]
