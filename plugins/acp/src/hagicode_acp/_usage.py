"""Tokens and cost, as amounts for one turn that do not overlap."""

from hagicode import Usage
from hagicode.plugin import Frame, Mapped, as_dict, as_float, as_int
from hagicode_acp._state import State


def map_tokens(usage: Frame, state: State) -> list[Mapped]:
    counts = {key: count for key, value in usage.items() if (count := as_int(value)) is not None}
    if "inputTokens" not in counts or "outputTokens" not in counts:
        return []
    if state.quirks.usage_adds_up:
        before, state.tokens_so_far = state.tokens_so_far, counts
        if all(count >= before.get(key, 0) for key, count in counts.items()):
            counts = {key: count - before.get(key, 0) for key, count in counts.items()}
    input, output, thoughts = counts["inputTokens"], counts["outputTokens"], counts.get("thoughtTokens", 0)
    read, written = counts.get("cachedReadTokens"), counts.get("cachedWriteTokens")
    cached = (read or 0) + (written or 0)
    # Agents differ on whether cache and thoughts are counted inside input and output. The total tells.
    beside = counts.get("totalTokens", 0) - input - output
    if beside in (0, thoughts) and cached <= input:
        input -= cached
    if beside in (thoughts, thoughts + cached):
        output += thoughts
    return [Usage(input_tokens=input, output_tokens=output, cache_read_tokens=read, cache_write_tokens=written)]


def map_cost(update: Frame, state: State) -> list[Mapped]:
    cost = as_dict(update.get("cost"))
    if (total := as_float(cost.get("amount"))) is None or cost.get("currency") != "USD":
        return []
    before, state.cost_so_far = state.cost_so_far, total
    return [Usage(cost=total - before)] if before is not None and total >= before and state.turn else []
