"""The items of a turn to events: messages, thoughts and tool calls."""

from collections.abc import Iterator
from typing import Any

import attrs

from hagicode import Notice, ThoughtDelta, ToolCall, ToolResult
from hagicode.plugin import Mapped, as_dict, as_list, as_str
from hagicode_codex._ending import adopt, end
from hagicode_codex._requests import ask_without_waiting
from hagicode_codex._state import State
from hagicode_codex._tools import call_of, result_of

_QUIET_ITEMS = ("userMessage", "hookPrompt", "functionCallOutput")


def _announce(call: ToolCall, params: dict[str, Any], state: State) -> list[Mapped]:
    return [*state.turn.speech[as_str(params.get("threadId"))].before_a_call(call.parent_id), call]


def item_started(params: dict[str, Any], state: State) -> list[Mapped]:
    item, thread = as_dict(params.get("item")), as_str(params.get("threadId"))
    parent = state.parent_of(thread)
    if call := call_of(item, parent, state.options.workdir):
        is_new = call.id not in state.turn.calls
        state.turn.calls[call.id] = call
        if item.get("readOnlyHint") is True:
            state.turn.read_only_calls.add(call.id)
        return _announce(call, params, state) if is_new else []
    if item.get("type") != "agentMessage" or _asks(item, parent) or state.is_of_an_earlier_turn(params):
        return []
    if parent is None:
        state.turn.blocked = None  # The hook kept back only a steering message.
    return list(state.turn.speech[thread].start(as_str(item.get("id")), parent))


def _asks(item: dict[str, Any], parent: str | None) -> bool:
    return parent is None and bool(as_list(item.get("questions")))


def item_completed(params: dict[str, Any], state: State) -> list[Mapped] | None:
    """`None` for an item that is unknown."""
    item, thread = as_dict(params.get("item")), as_str(params.get("threadId"))
    id, parent = as_str(item.get("id")), state.parent_of(thread)
    if id not in state.turn.calls and state.is_of_an_earlier_turn(params):
        return []  # A command can outlive its turn.
    match item.get("type"):
        case "agentMessage" if _asks(item, parent):
            return [ask_without_waiting(item, state)]
        case "agentMessage" | "plan":
            phase, text = as_str(item.get("phase")), as_str(item.get("text"))
            return list(state.turn.speech[thread].complete(id, phase, text, parent))
        case "reasoning":
            text = "\n\n".join(map(as_str, as_list(item.get("summary"))))
            return [ThoughtDelta(text, parent_id=parent)] if text and id not in state.turn.thoughts else []
        case "contextCompaction":
            return [Notice("compaction", "Codex summarised the conversation so far.", parent_id=parent)]
        case "subAgentActivity":
            return list(_subagent_activity(item, params, state))
        case kind if kind in _QUIET_ITEMS:
            return []
    if (call := state.turn.calls.pop(id, None)) is None:
        return None if call_of(item, parent, state.options.workdir) is None else []
    spawned = as_list(item.get("receiverThreadIds")) if call.name == "spawnAgent" else []
    adopted = adopt(spawned, id, as_str(item.get("prompt")), state)
    return [result_of(call, item), *adopted, *(end(state) if state.turn.stopping else ())]


def _subagent_activity(item: dict[str, Any], params: dict[str, Any], state: State) -> Iterator[Mapped]:
    id, path = as_str(item.get("id")), as_str(item.get("agentPath"))
    if item.get("kind") == "started":
        yield from _finished_call(ToolCall(id, "spawnAgent", "other", {"path": path}), params, state)
    yield from adopt([item.get("agentThreadId")], id, path, state)


def input_written(params: dict[str, Any], state: State) -> list[Mapped]:
    """Codex tells of `write_stdin` afterwards. With no text, the model only looked for new output."""
    if not (text := as_str(params.get("stdin"))):
        return []
    state.turn.inputs_written += 1
    command = as_str(params.get("itemId"))
    id = f"{command}/stdin-{state.turn.id}-{state.turn.inputs_written}"
    return _finished_call(ToolCall(id, "write_stdin", "execute", {"stdin": text, "call_id": command}), params, state)


def _finished_call(call: ToolCall, params: dict[str, Any], state: State) -> list[Mapped]:
    parent = state.parent_of(as_str(params.get("threadId")))
    announced = _announce(attrs.evolve(call, parent_id=parent), params, state)
    return [*announced, ToolResult(call.id, "", parent_id=parent)]
