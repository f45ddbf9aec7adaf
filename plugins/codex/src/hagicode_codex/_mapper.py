"""Frames of `codex app-server` to events."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from hagicode import (
    Notice,
    PlanUpdate,
    SessionStarted,
    TextDelta,
    ThoughtDelta,
    ToolUpdate,
    TurnError,
    Unrecognized,
    Usage,
)
from hagicode.plugin import End, Frame, Mapped, Reply, Send, Withdraw, as_dict, as_dicts, as_int, as_str, plan_step
from hagicode_codex._ending import (
    QUESTIONS_SETTLED,
    SUBAGENTS_OVERDUE,
    end,
    end_if_due,
    scripts_checked,
    turn_completed,
    turn_started,
)
from hagicode_codex._errors import block_of, retry_of, stop_reason_of
from hagicode_codex._items import input_written, item_completed, item_started
from hagicode_codex._requests import NO_REASONS, map_request
from hagicode_codex._rollout import SCRIPTS_CHECKED, Rollouts
from hagicode_codex._state import State

# Bookkeeping, or what other frames say too.
_QUIET_METHODS = (
    "account/",
    "app/",
    "hook/",
    "item/fileChange/",
    "item/plan/",
    "item/reasoning/summaryPartAdded",
    "mcpServer/",
    "model/",
    "rawResponse/",
    "remoteControl/",
    "skills/",
    "thread/",
    "turn/diff/",
    "turn/moderationMetadata",
)


def map_frame(frame: Frame, state: State) -> Iterable[Mapped]:
    method, params = frame.get("method"), as_dict(frame.get("params"))
    if method == "item/agentMessage/delta":
        thread, text = as_str(params.get("threadId")), as_str(params.get("delta"))
        state.turn.speech[thread].message.pieces.append(text)
        return (TextDelta(text, parent_id=state.parent_of(thread)),)
    if not isinstance(method, str):
        return _reply(frame, state)
    if "id" in frame:
        return map_request(frame, state)
    mapped = _notification(method, params, state)
    return [Unrecognized(frame)] if mapped is None else mapped


def _reply(frame: Frame, state: State) -> list[Mapped]:
    if (answered := state.rpc.reply(frame)) is None:
        return [Unrecognized(frame)]
    method, reply = answered
    result = as_dict(reply.result)
    if method in ("thread/start", "thread/resume") and (thread := as_str(as_dict(result.get("thread")).get("id"))):
        state.thread = thread
        if method == "thread/resume":
            state.rollouts = Rollouts({thread: Path(as_str(result["thread"].get("path")))})
        return [SessionStarted(thread, resumed=method == "thread/resume"), reply]
    if denial := state.denials.pop(reply.id, None):  # Also after an error: some subagents take no input.
        return [Send(denial)]
    if method != "turn/start":
        return [reply]
    if reply.error is None:
        state.turn.move_to(as_str(as_dict(result.get("turn")).get("id")))
    return _answer_taken(reply, state) if state.turn.answers_sent else [reply]


def _answer_taken(reply: Reply, state: State) -> list[Mapped]:
    state.turn.answers_sent -= 1
    if reply.error is None:
        return list(end_if_due(state))
    return [End(TurnError("protocol", f"Codex refused the answer to its question: {reply.error.message}"), retire=True)]


def _notification(method: str, params: dict[str, Any], state: State) -> list[Mapped] | None:
    """`None` for one that is unknown."""
    thread, item_id = as_str(params.get("threadId")), as_str(params.get("itemId"))
    parent = state.parent_of(thread)
    match method:
        case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta":
            state.turn.thoughts.add(item_id)
            return [ThoughtDelta(as_str(params.get("delta")), parent_id=parent)]
        case "item/reasoning/summaryPartAdded" if item_id in state.turn.thoughts:
            return [ThoughtDelta("\n\n", parent_id=parent)]
        case "item/commandExecution/outputDelta" | "item/mcpToolCall/progress":
            output = as_str(params.get("delta") or params.get("message"))
            return [ToolUpdate(item_id, output, parent_id=parent)] if item_id in state.turn.calls else []
        case "item/commandExecution/terminalInteraction":
            return input_written(params, state)
        case "item/started":
            return item_started(params, state)
        case "item/completed":
            return item_completed(params, state)
        case "rawResponseItem/completed":
            state.turn.scripts.read(thread, as_dict(params.get("item")))
            return []
        case "hook/completed" if parent is None:
            state.turn.blocked = block_of(as_dict(params.get("run"))) or state.turn.blocked
            return []
        case "turn/started":
            return turn_started(thread, as_dict(params.get("turn")), state)
        case "turn/completed":
            return list(turn_completed(thread, as_dict(params.get("turn")), state))
        case "turn/plan/updated":
            steps = (plan_step(step.get("step"), step.get("status")) for step in as_dicts(params.get("plan")))
            return [PlanUpdate(tuple(steps), parent_id=parent)]
        case "thread/tokenUsage/updated":
            return _usage(thread, params, state)
        case "serverRequest/resolved":
            id = str(params.get("requestId"))
            return [Withdraw(id)] if state.requests.pop(id, None) else []
        case "error":  # A final one comes again in turn/completed.
            return _retry(as_dict(params.get("error")), thread, state) if params.get("willRetry") else []
        case "warning" | "guardianWarning" | "configWarning" | "deprecationNotice":
            return _warning(as_str(params.get("message") or params.get("summary")), state)
        case "mcpServer/startupStatus/updated" if params.get("error"):
            return _warning(as_str(params["error"]), state)
        case "model/rerouted":
            return _warning(f"Codex switched to the model {as_str(params.get('toModel'))}.", state)
    if method == SUBAGENTS_OVERDUE:
        return list(end(state))
    if method == SCRIPTS_CHECKED:
        return list(scripts_checked(params, state))
    if method == QUESTIONS_SETTLED:
        return list(end_if_due(state))
    if method == NO_REASONS:
        state.gives_reasons = False
        return []
    return [] if method.startswith(_QUIET_METHODS) else None


def _retry(error: dict[str, Any], thread: str, state: State) -> list[Mapped]:
    parent = state.parent_of(thread)
    void = state.turn.speech[thread].retry(parent, was_filtered=stop_reason_of(error) == "refusal")
    return [*void, attrs.evolve(retry_of(error), parent_id=parent)]


def _warning(message: str, state: State) -> list[Mapped]:
    if message in state.warnings:  # Codex repeats some in every turn.
        return []
    state.warnings.add(message)
    return [Notice("warning", message)]


def _usage(thread: str, params: dict[str, Any], state: State) -> list[Mapped]:
    """A resume replays the last figures of an old turn, and a report may be repeated."""
    usage = as_dict(params.get("tokenUsage"))
    before, state.token_totals[thread] = state.token_totals.get(thread), usage.get("total")
    if before == usage.get("total") or state.is_of_an_earlier_turn(params):
        return []
    last = as_dict(usage.get("last"))
    taken, read, written = (as_int(last.get(f"{kind}Tokens")) for kind in ("input", "cachedInput", "cacheWriteInput"))
    fresh = None if taken is None else max(taken - (read or 0) - (written or 0), 0)
    made = as_int(last.get("outputTokens"))
    return [Usage(input_tokens=fresh, output_tokens=made, cache_read_tokens=read, cache_write_tokens=written)]
