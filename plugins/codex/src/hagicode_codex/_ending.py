"""When a turn is over, and what becomes of the work that outlasts the agent's answer."""

import functools
from collections.abc import Iterator
from typing import Any, Literal

import attrs

from hagicode import Notice, ToolCall, ToolResult, WorkItem, WorkSnapshot
from hagicode.plugin import Alarm, End, Mapped, Task, Withdraw, as_dict, as_str
from hagicode_codex._errors import failure_of
from hagicode_codex._state import State, Turn

SUBAGENTS_OVERDUE = "hagicode/subagentsOverdue"
QUESTIONS_SETTLED = "hagicode/questionsSettled"

_WORK_STATUS: dict[str, Literal["completed", "stopped"]] = {"completed": "completed", "interrupted": "stopped"}
_WHOLE = End(stop_reason="end")
_SCRIPT_LEFT = "The model left a script unfinished. It was stopped, with all of Codex's commands."
_SCRIPTS_UNKNOWN = (
    "Codex's file of this conversation could not be read, so a script may be left. "
    "Codex was stopped, with all of its commands."
)


def adopt(threads: list[Any], call_id: str, title: str, state: State) -> list[Mapped]:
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


def turn_started(thread: str, started: dict[str, Any], state: State) -> list[Mapped]:
    if thread != state.thread:
        return _set_status(thread, "running", state)
    if not state.turn.id or state.turn.answers_sent:
        state.turn.move_to(as_str(started.get("id")))
    return []


def turn_completed(thread: str, completed: dict[str, Any], state: State) -> Iterator[Mapped]:
    turn, status = state.turn, as_str(completed.get("status"))
    if thread != state.thread:
        yield from _set_status(thread, _WORK_STATUS.get(status, "failed"), state)
    elif completed.get("id") != turn.id:
        return
    elif status == "interrupted":
        turn.ending = End(cancelled=True)
    elif status != "completed":
        turn.ending = turn.blocked or failure_of(as_dict(completed.get("error")))
    else:
        turn.ending = turn.blocked or _WHOLE
        if _running_subagents(turn):
            yield Alarm("subagents", state.options.subagent_timeout, {"method": SUBAGENTS_OVERDUE})
    if state.rollouts and status != "interrupted":
        state.rollouts.unchecked.add(id := as_str(completed.get("id")))
        yield Task(functools.partial(state.rollouts.check, thread, id))
    yield from end_if_due(state)


def scripts_checked(finding: dict[str, Any], state: State) -> Iterator[Mapped]:
    if state.rollouts and (id := as_str(finding.get("turnId"))) in state.rollouts.unchecked:
        state.rollouts.unchecked.remove(id)
        unfinished = finding.get("unfinished")
        state.turn.findings.add(unfinished if isinstance(unfinished, bool) else None)
        if unfinished is not False:
            yield from _withdraw_requests_of(id, state)
        yield from end_if_due(state)


def _withdraw_requests_of(ended_turn: str, state: State) -> Iterator[Mapped]:
    """Codex drops them too, but its word races with the finding, and a replay could not follow that."""
    for id, frame in list(state.requests.items()):
        if as_dict(frame.get("params")).get("turnId") == ended_turn:
            del state.requests[id]
            yield Withdraw(id)


def end_if_due(state: State) -> Iterator[Mapped]:
    turn = state.turn
    if turn.ending != _WHOLE or turn.stopping:
        yield from end(state)
    elif turn.questions:  # A declined one sends no frame. The alarm's clock stands still until it is settled.
        yield Alarm("questions", 0.01, {"method": QUESTIONS_SETTLED})
    elif not turn.answers_sent and not _running_subagents(turn):
        yield from end(state)


def _running_subagents(turn: Turn) -> list[str]:
    return [thread for thread, item in turn.work.items() if item.kind == "subagent" and item.status == "running"]


def _open_commands(turn: Turn) -> list[ToolCall]:
    return [call for call in turn.calls.values() if call.kind == "execute"]


def _script_warning(ending: End, turn: Turn) -> str | None:
    """Why the process must end, if a script may be left in it."""
    if ending.cancelled:  # Codex's interrupt has ended them.
        return None
    if turn.scripts.cells or True in turn.findings:
        return _SCRIPT_LEFT
    return _SCRIPTS_UNKNOWN if None in turn.findings else None


def end(state: State) -> Iterator[Mapped]:
    turn = state.turn
    if (ending := turn.ending) is None:
        return
    ends_the_process = _running_subagents(turn) or (turn.stopping and state.subagents)
    if state.rollouts and state.rollouts.unchecked and not ends_the_process and not ending.cancelled:
        return
    script_warning = _script_warning(ending, turn)
    if turn.stopping and not state.subagents and not script_warning and _open_commands(turn):
        return  # Codex confirms the clean-up before they have ended.
    turn.ending = None
    abandoned = _running_subagents(turn)
    for thread in abandoned:
        yield from _set_status(thread, "stopped", state)
    if script_warning:
        yield Notice("warning", script_warning)
    if ending == _WHOLE and not turn.stopping:
        if abandoned:
            yield Notice(
                "warning", f"Subagents still ran after {state.options.subagent_timeout:g} s, and were stopped."
            )
        elif not script_warning:
            yield from _leave_commands_running(turn)
    turn.calls.clear()
    # Ending the process is the one sure way to stop scripts, subagents' commands, and a turn that an answer starts.
    must_stop = script_warning or ends_the_process or turn.answers_sent
    yield attrs.evolve(ending, retire=bool(must_stop))


def _leave_commands_running(turn: Turn) -> Iterator[Mapped]:
    commands = _open_commands(turn)
    for call in commands:
        command = call.command or ""
        turn.work[call.id] = WorkItem(call.id, "command", command, command=command, blocking=False)
        yield ToolResult(call.id, "The command still runs in the background.", parent_id=call.parent_id)
    if commands:
        yield _snapshot(turn)
