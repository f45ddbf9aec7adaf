"""Frames of `codex app-server` to events."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import attrs

from hagicode import (
    Notice,
    PlanUpdate,
    SessionStarted,
    TextDelta,
    ThoughtDelta,
    ToolCall,
    ToolResult,
    ToolUpdate,
    Unrecognized,
    Usage,
    WorkItem,
    WorkSnapshot,
)
from hagicode.plugin import (
    Alarm,
    End,
    Frame,
    Mapped,
    NextMessage,
    Withdraw,
    as_dict,
    as_dicts,
    as_int,
    as_list,
    as_str,
    plan_step,
)
from hagicode_codex._errors import failure_of, retry_of
from hagicode_codex._requests import map_request
from hagicode_codex._state import State, Turn
from hagicode_codex._tools import call_of, result_of

_SUBAGENTS_OVERDUE = "hagicode/subagentsOverdue"

# Bookkeeping, or what other frames say too.
_QUIET_METHODS = (
    "account/",
    "app/",
    "hook/",
    "item/commandExecution/terminalInteraction",
    "item/fileChange/",
    "item/plan/",
    "item/reasoning/summaryPartAdded",
    "mcpServer/",
    "model/",
    "remoteControl/",
    "skills/",
    "thread/",
    "turn/diff/",
    "turn/moderationMetadata",
)
_QUIET_ITEMS = ("userMessage", "hookPrompt", "functionCallOutput")
_WORK_STATUS: dict[str, Literal["completed", "stopped"]] = {"completed": "completed", "interrupted": "stopped"}


def map_frame(frame: Frame, state: State) -> Iterable[Mapped]:
    method, params = frame.get("method"), as_dict(frame.get("params"))
    if method == "item/agentMessage/delta":
        state.turn.streamed.add(as_str(params.get("itemId")))
        return (TextDelta(as_str(params.get("delta")), parent_id=state.parent_of(as_str(params.get("threadId")))),)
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
        return [SessionStarted(thread, resumed=method == "thread/resume"), reply]
    if method == "turn/start":
        state.turn.id = as_str(as_dict(result.get("turn")).get("id"))
    return [reply]


def _notification(method: str, params: dict[str, Any], state: State) -> list[Mapped] | None:
    """`None` for one that is unknown."""
    thread, item_id = as_str(params.get("threadId")), as_str(params.get("itemId"))
    parent = state.parent_of(thread)
    match method:
        case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta":
            state.turn.streamed.add(item_id)
            return [ThoughtDelta(as_str(params.get("delta")), parent_id=parent)]
        case "item/reasoning/summaryPartAdded" if item_id in state.turn.streamed:
            return [ThoughtDelta("\n\n", parent_id=parent)]
        case "item/commandExecution/outputDelta" | "item/mcpToolCall/progress":
            output = as_str(params.get("delta") or params.get("message"))
            return [ToolUpdate(item_id, output, parent_id=parent)] if item_id in state.turn.calls else []
        case "item/started" | "item/completed" if parent is None and params.get("turnId") != state.turn.id:
            return []  # A command can outlive its turn.
        case "item/started":
            return _item_started(as_dict(params.get("item")), parent, state)
        case "item/completed":
            return _item_completed(as_dict(params.get("item")), parent, state)
        case "turn/started":
            return _turn_started(thread, as_dict(params.get("turn")), state)
        case "turn/completed":
            return list(_turn_completed(thread, as_dict(params.get("turn")), state))
        case "turn/plan/updated":
            steps = (plan_step(step.get("step"), step.get("status")) for step in as_dicts(params.get("plan")))
            return [PlanUpdate(tuple(steps), parent_id=parent)]
        case "thread/tokenUsage/updated":
            return _usage(thread, params, state)
        case "serverRequest/resolved":
            id = str(params.get("requestId"))
            return [Withdraw(id)] if state.requests.pop(id, None) else []
        case "error":  # A final one comes again in turn/completed.
            retry = attrs.evolve(retry_of(as_dict(params.get("error"))), parent_id=parent)
            return [retry] if params.get("willRetry") else []
        case "warning" | "guardianWarning" | "configWarning" | "deprecationNotice":
            return _warning(as_str(params.get("message") or params.get("summary")), state)
        case "mcpServer/startupStatus/updated" if params.get("error"):
            return _warning(as_str(params["error"]), state)
        case "model/rerouted":
            return _warning(f"Codex switched to the model {as_str(params.get('toModel'))}.", state)
    if method == _SUBAGENTS_OVERDUE:
        return list(_end(state))
    return [] if method.startswith(_QUIET_METHODS) else None


def _warning(message: str, state: State) -> list[Mapped]:
    if message in state.warnings:  # Codex repeats some in every turn.
        return []
    state.warnings.add(message)
    return [Notice("warning", message)]


def _usage(thread: str, params: dict[str, Any], state: State) -> list[Mapped]:
    """A resume replays the last figures of an old turn, and a report may be repeated."""
    usage = as_dict(params.get("tokenUsage"))
    before, state.token_totals[thread] = state.token_totals.get(thread), usage.get("total")
    if before == usage.get("total") or (thread == state.thread and params.get("turnId") != state.turn.id):
        return []
    last = as_dict(usage.get("last"))
    taken, read, written = (as_int(last.get(f"{kind}Tokens")) for kind in ("input", "cachedInput", "cacheWriteInput"))
    fresh = None if taken is None else max(taken - (read or 0) - (written or 0), 0)
    made = as_int(last.get("outputTokens"))
    return [Usage(input_tokens=fresh, output_tokens=made, cache_read_tokens=read, cache_write_tokens=written)]


def _item_started(item: dict[str, Any], parent: str | None, state: State) -> list[Mapped]:
    if call := call_of(item, parent):
        is_new = call.id not in state.turn.calls
        state.turn.calls[call.id] = call
        return [call] if is_new else []
    return [NextMessage()] if item.get("type") == "agentMessage" and parent is None else []


def _item_completed(item: dict[str, Any], parent: str | None, state: State) -> list[Mapped] | None:
    id = as_str(item.get("id"))
    match item.get("type"):
        case "agentMessage" | "reasoning" if id in state.turn.streamed:
            return []
        case "agentMessage" | "plan":
            return [TextDelta(text, parent_id=parent)] if (text := as_str(item.get("text"))) else []
        case "reasoning":
            text = "\n\n".join(map(as_str, as_list(item.get("summary"))))
            return [ThoughtDelta(text, parent_id=parent)] if text else []
        case "contextCompaction":
            return [Notice("compaction", "Codex summarised the conversation so far.", parent_id=parent)]
        case "subAgentActivity":
            return _adopt([item.get("agentThreadId")], id, as_str(item.get("agentPath")), state)
        case kind if kind in _QUIET_ITEMS:
            return []
    if (call := state.turn.calls.pop(id, None)) is None:
        return None if call_of(item, parent) is None else []
    spawned = as_list(item.get("receiverThreadIds")) if call.name == "spawnAgent" else []
    adopted = _adopt(spawned, id, as_str(item.get("prompt")), state)
    return [result_of(call, item), *adopted, *(_end(state) if state.turn.stopping else ())]


def _adopt(threads: list[Any], call_id: str, title: str, state: State) -> list[Mapped]:
    """Counts new subagents as running at once: their own first frame may come after the parent's last."""
    new = [thread for thread in map(as_str, threads) if thread and thread not in (state.thread, *state.subagents)]
    for thread in new:
        state.subagents[thread] = call_id
        item = state.turn.work.pop(thread, WorkItem(call_id, "subagent"))
        state.turn.work[thread] = attrs.evolve(item, id=call_id, title=title)
    return [_snapshot(state.turn)] if new else []


def _snapshot(turn: Turn) -> WorkSnapshot:
    return WorkSnapshot(tuple(turn.work.values()))


def _set_status(
    thread: str, status: Literal["running", "completed", "failed", "stopped"], state: State
) -> list[Mapped]:
    before = state.turn.work.get(thread)
    item = attrs.evolve(before or WorkItem(state.subagents.get(thread, thread), "subagent"), status=status)
    state.turn.work[thread] = item
    return [_snapshot(state.turn)] if item != before and thread in state.subagents else []


def _turn_started(thread: str, turn: dict[str, Any], state: State) -> list[Mapped]:
    if thread != state.thread:
        return _set_status(thread, "running", state)
    state.turn.id = state.turn.id or as_str(turn.get("id"))
    return []


def _turn_completed(thread: str, turn: dict[str, Any], state: State) -> Iterator[Mapped]:
    status = as_str(turn.get("status"))
    if thread != state.thread:
        yield from _set_status(thread, _WORK_STATUS.get(status, "failed"), state)
    elif turn.get("id") == state.turn.id:
        error = None if status in ("completed", "interrupted") else failure_of(as_dict(turn.get("error")))
        state.turn.ending = End(error, cancelled=status == "interrupted")
    if state.turn.ending is None:
        return
    if state.turn.ending != End() or state.turn.stopping or not _running_subagents(state.turn):
        yield from _end(state)
    elif thread == state.thread:
        yield Alarm("subagents", state.options.subagent_timeout, {"method": _SUBAGENTS_OVERDUE})


def _running_subagents(turn: Turn) -> list[str]:
    return [thread for thread, item in turn.work.items() if item.kind == "subagent" and item.status == "running"]


def _open_commands(turn: Turn) -> list[ToolCall]:
    return [call for call in turn.calls.values() if call.kind == "execute"]


def _end(state: State) -> Iterator[Mapped]:
    turn = state.turn
    if (end := turn.ending) is None:
        return
    if turn.stopping and not state.subagents and _open_commands(turn):
        return  # Codex confirms the clean-up before they have ended.
    turn.ending = None
    abandoned = _running_subagents(turn)
    for thread in abandoned:
        yield from _set_status(thread, "stopped", state)
    if end == End() and not turn.stopping:
        if abandoned:
            yield Notice(
                "warning", f"Subagents still ran after {state.options.subagent_timeout:g} s, and were stopped."
            )
        else:
            yield from _leave_commands_running(turn)
    turn.calls.clear()
    # Each subagent has commands of its own; ending the process is the one sure way to stop them all.
    yield attrs.evolve(end, retire=bool(abandoned or (turn.stopping and state.subagents)))


def _leave_commands_running(turn: Turn) -> Iterator[Mapped]:
    commands = _open_commands(turn)
    for call in commands:
        command = as_str(call.input.get("command"))
        turn.work[call.id] = WorkItem(call.id, "command", command, command=command, blocking=False)
        yield ToolResult(call.id, "The command still runs in the background.", parent_id=call.parent_id)
    if commands:
        yield _snapshot(turn)
