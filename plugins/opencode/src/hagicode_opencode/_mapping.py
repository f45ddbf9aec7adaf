"""What the mappers of both lines share."""

from hagicode import TextDelta, ThoughtDelta, ToolResult, Usage
from hagicode.plugin import Frame, Mapped, Withdraw, as_dict, as_float, as_int, as_str
from hagicode_opencode._intents import Place, described
from hagicode_opencode._state import Call, State


def piece(state: State, key: str, text: str, is_thought: bool, parent: str | None) -> list[Mapped]:
    state.streamed[key] = state.streamed.get(key, 0) + len(text)
    return [(ThoughtDelta if is_thought else TextDelta)(text, parent_id=parent)] if text else []


def rest(state: State, key: str, whole: str, is_thought: bool, parent: str | None) -> list[Mapped]:
    """What a snapshot holds beyond the pieces so far."""
    return piece(state, key, whole[state.streamed.get(key, 0) :], is_thought, parent)


def called(state: State, id: str, call: Call, input: object, parent: str | None, directory: str = "") -> list[Mapped]:
    if call.intent is not None:
        return []
    folder = state.options.workdir
    place = Place(folder, directory or str(folder), expands_home=state.line == 2)
    call.intent = described(id, call.name, as_dict(input), place, parent)
    return [call.intent]


def finished(state: State, id: str, output: str, failed: bool, metadata: Frame, parent: str | None) -> list[Mapped]:
    """A command that fails or is killed still counts as a success of its tool."""
    if (call := state.calls.pop(id, None)) is None:
        return []
    is_error = failed or metadata.get("exit", 0) != 0
    return [*called(state, id, call, {}, parent), ToolResult(id, output, is_error, parent_id=parent)]


def settled(state: State, id: object) -> list[Mapped]:
    """Somebody else answered, or a denial took the session's other requests along."""
    return [Withdraw(as_str(id))] if state.asked.pop(as_str(id), None) else []


def usage(step: Frame) -> Usage:
    tokens = as_dict(step.get("tokens"))
    cache, output = as_dict(tokens.get("cache")), as_int(tokens.get("output"))
    return Usage(
        input_tokens=as_int(tokens.get("input")),
        output_tokens=None if output is None else output + (as_int(tokens.get("reasoning")) or 0),
        cache_read_tokens=as_int(cache.get("read")),
        cache_write_tokens=as_int(cache.get("write")),
        cost=as_float(step.get("cost")) or None,  # OpenCode says 0 for a model whose price it does not know.
    )
