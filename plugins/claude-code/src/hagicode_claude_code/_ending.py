"""When a turn is over, and how it came out."""

import re
from collections.abc import Iterator

from hagicode import Notice, TurnError, Usage
from hagicode.plugin import (
    Alarm,
    End,
    Frame,
    Mapped,
    Send,
    StopReason,
    as_dict,
    as_float,
    as_int,
    as_list,
    as_str,
    kind_of_status,
)
from hagicode_claude_code._state import State, Turn

NO_FOLLOW_UP = "hagicode_no_follow_up"

_UNKNOWN_SESSION = re.compile(r"No conversation found|does not match any session|requires a valid session", re.I)
_NOT_LOGGED_IN = re.compile(r"/login|not logged in|invalid api key", re.IGNORECASE)
_STOP_REASONS: dict[str, StopReason] = {
    **dict.fromkeys(("", "completed", "stop_hook_prevented"), "end"),
    **dict.fromkeys(("prompt_too_long", "blocking_limit", "rapid_refill_breaker"), "context_limit"),
    **dict.fromkeys(("hook_stopped", "tool_deferred"), "blocked"),
    "max_turns": "turn_limit",
    "budget_exhausted": "budget",
}


def on_result(frame: Frame, state: State) -> Iterator[Mapped]:
    usage, error = list(_usage(frame, state)), _error(frame)
    if error is not None and state.session_id is None:  # It could not start, and exits now.
        yield End(error, retire=True)
        return
    state.is_busy = state.is_busy and state.sends_state
    if (turn := state.turn) is None:
        return
    if "user_message_uuids" in frame:
        turn.unanswered.difference_update(map(as_str, as_list(frame["user_message_uuids"])))
    elif state.is_ours and as_dict(frame.get("origin")).get("kind") != "task-notification":
        turn.unanswered.clear()
    if not state.is_ours:
        state.is_ours = not state.sends_lifecycle
        return
    yield from usage
    turn.output = frame.get("structured_output", turn.output)
    if as_str(frame.get("terminal_reason")).startswith("aborted"):
        turn.was_aborted = True
    elif state.is_aside:
        if error is not None:
            yield Notice("warning", f"The agent could not take up an earlier turn's work: {error.message}")
    elif turn.error is None:
        turn.stop_reason = _stop_reason(frame, turn)
        turn.error = error or _unreported_error(frame, turn)
        if turn.error is not None:
            yield from stop_work(state, state.work.running)
    elif error is not None:
        yield from stop_work(state, state.work.running)
    if not state.sends_state:
        yield from (await_follow_up if turn.owes_follow_up else end_if_done)(state)


def on_state(frame: Frame, state: State) -> Iterator[Mapped]:
    state.sends_state = True
    state.is_busy = frame.get("state") != "idle"
    if not state.is_busy:
        state.work.take_all_news()
    # Only idle decides: an empty task list is followed by a new turn within milliseconds.
    yield from end_if_done(state)


def on_overdue(frame: Frame, state: State) -> Iterator[Mapped]:
    if (item := state.work.items.get(as_str(frame.get("task_id")))) and item.blocking:
        yield Notice("warning", f"The background {item.kind} {item.title!r} ran past its limit and was stopped.")
        yield from stop_work(state, [item.id])
        yield from end_if_done(state)  # The CLI sends no idle after stop_task.


def stop_work(state: State, ids: list[str]) -> Iterator[Mapped]:
    for id in ids:
        # Stopping a subagent's command wakes that subagent, which would then act after the turn's end.
        state.must_retire |= state.work.items[id].parent_id is not None
        yield Send(state.control("stop_task", task_id=id))
        yield from state.work.finish(id, "stopped")
    yield from state.work.snapshot()


def await_follow_up(state: State) -> Iterator[Mapped]:
    """Finished work makes the CLI start a turn by itself. This bounds the wait in case it does not."""
    if not state.is_busy and not state.work.blocks:
        yield Alarm(NO_FOLLOW_UP, state.options.notification_timeout, {"type": NO_FOLLOW_UP})


def end_if_done(state: State) -> Iterator[Mapped]:
    turn = state.turn
    if turn is None or turn.unanswered or state.is_busy or (state.work.blocks and not turn.is_stopping):
        return
    state.turn, state.is_ours = None, False
    for notes in (state.request_inputs, state.previews, state.approved):
        notes.clear()
    cancelled = turn.was_aborted or turn.is_stopping
    yield End(
        turn.error, cancelled=cancelled, output=turn.output, retire=state.must_retire, stop_reason=turn.stop_reason
    )


def _stop_reason(frame: Frame, turn: Turn) -> StopReason | None:
    if _is_prompt_blocked(frame):
        return "blocked"
    if frame.get("api_error") == "max_output_tokens":
        return "context_limit" if "context window" in as_str(frame.get("result")) else "token_limit"
    reason = _STOP_REASONS.get(as_str(frame.get("terminal_reason")))
    if frame.get("stop_reason") == "refusal" or (reason == "end" and turn.was_filtered):
        return "refusal"
    return "token_limit" if reason == "end" and frame.get("stop_reason") == "max_tokens" else reason


def _is_prompt_blocked(frame: Frame) -> bool:
    return as_dict(frame.get("prompt_ending")).get("kind") in ("blocked_by_hook", "stopped_by_hook")


def _unreported_error(frame: Frame, turn: Turn) -> TurnError | None:
    """The CLI calls these endings a success."""
    if _is_prompt_blocked(frame):
        return TurnError("model", f"A hook blocked the prompt: {turn.hook_reason or 'it gave no reason'}")
    if turn.stop_reason == "blocked":
        return TurnError("model", "A hook stopped the turn at a tool call")
    return None


def _error(frame: Frame) -> TurnError | None:
    # A model error has the subtype "success".
    if not frame.get("is_error") and frame.get("subtype") == "success":
        return None
    said = as_str(frame.get("result")) or " ".join(map(as_str, as_list(frame.get("errors"))))
    message = said or f"Claude Code ended the turn with {frame.get('subtype')}"
    if _UNKNOWN_SESSION.search(said):
        return TurnError("session_not_found", message)
    if "structured_output" in as_str(frame.get("subtype")):
        return TurnError("invalid_output", message)
    status = as_int(frame.get("api_error_status"))
    return TurnError("auth" if status is None and _NOT_LOGGED_IN.search(said) else kind_of_status(status), message)


def _usage(frame: Frame, state: State) -> Iterator[Usage]:
    if state.meter is not None and "modelUsage" in frame:
        yield from state.meter.advance(frame["modelUsage"])
        return
    # The total cost counts from the conversation's start, even across a resume.
    before = state.total_cost if state.total_cost is not None or state.options.resume else 0
    state.total_cost = total = as_float(frame.get("total_cost_usd"))
    if "model_usage_since_last_result" in frame:  # Unlike `usage`, this includes subagents.
        for used in map(as_dict, as_dict(frame["model_usage_since_last_result"]).values()):
            yield Usage(
                input_tokens=as_int(used.get("inputTokens")),
                output_tokens=as_int(used.get("outputTokens")),
                cache_read_tokens=as_int(used.get("cacheReadInputTokens")),
                cache_write_tokens=as_int(used.get("cacheCreationInputTokens")),
                cost=as_float(used.get("costUSD")),
            )
        return
    used = as_dict(frame.get("usage"))
    yield Usage(
        input_tokens=as_int(used.get("input_tokens")),
        output_tokens=as_int(used.get("output_tokens")),
        cache_read_tokens=as_int(used.get("cache_read_input_tokens")),
        cache_write_tokens=as_int(used.get("cache_creation_input_tokens")),
        cost=None if total is None or before is None or total < before else total - before,
    )
