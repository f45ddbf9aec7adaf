"""Keeps one turn within its budget."""

import attrs

from hagicode import Deny, Event, Notice, PermissionRequest, TextDelta, ThoughtDelta, ToolCall, ToolResult, Usage
from hagicode.plugin import TurnControl
from hagicode_policy._budget import Budget

_LONGEST_BATCH = 20


@attrs.define
class _Call:
    number: int
    parent_id: str | None
    is_announced: bool = False
    is_asked: bool = False


def _tokens(usage: Usage) -> int:
    return sum(
        filter(None, (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens))
    )


class Meter:
    def __init__(self, budget: Budget, turn: TurnControl) -> None:
        self._budget, self._turn = budget, turn
        self._count = 0
        self._open: dict[str, _Call] = {}
        self._unnamed: list[_Call] = []  # Asked about without an id, and before their `ToolCall`.
        self._parents: set[str | None] = set()
        self._told: set[str | None] = set()  # The agents that have had the result of a call past the limit.
        self._has_answered = self._has_warned = False

    def see(self, item: Event | Usage) -> None:
        match item:
            case Usage():
                self._check_usage()
            case ToolCall():
                self._has_answered = True
                self._parents.add(item.parent_id)
                if item.id not in self._open:
                    self._open[item.id] = self._unnamed.pop(0) if self._unnamed else self._next(item)
                self._open[item.id].is_announced = True
                self._check_usage()
                self._check_price()
                self._check_calls()
            case ToolResult():
                if (call := self._open.pop(item.id, None)) and self._is_past(call.number):
                    self._told.add(call.parent_id)
                self._check_calls()
            case TextDelta() | ThoughtDelta():
                self._has_answered = True
                if item.parent_id in self._told:
                    self._check_calls(waits=False)

    def admit(self, request: PermissionRequest) -> Deny | None:
        call = self._call_of(request)
        call.is_asked = True
        self._parents.add(request.parent_id)
        self._check_usage()
        self._check_price()
        self._check_calls()
        if not self._is_past(call.number):
            return None
        return Deny(f"{self._calls_spent()}.", reason=f"budget: tool_calls={self._budget.tool_calls}")

    def finish(self) -> None:
        self._check_usage()
        self._check_calls(waits=False)
        usage = self._turn.usage
        if self._budget.cost is not None and _tokens(usage) and not usage.cost:
            self._warn("The CLI gave no cost for this turn, so the budget's `cost` could not limit it.")
        elif (self._budget.tokens or self._budget.cost) and self._has_answered and not _tokens(usage):
            self._warn("The CLI reported no usage for this turn, so the budget could not limit it.")

    def _next(self, event: Event) -> _Call:
        self._count += 1
        return _Call(self._count, event.parent_id)

    def _call_of(self, request: PermissionRequest) -> _Call:
        if (id := request.tool_call_id) is not None:
            if id not in self._open:
                self._open[id] = self._next(request)
            return self._open[id]
        waiting = (call for id, call in self._open.items() if not call.is_asked and id not in self._parents)
        if (call := next(waiting, None)) is None:
            self._unnamed.append(call := self._next(request))
        return call

    def _is_past(self, number: int) -> bool:
        return self._budget.tool_calls is not None and number > self._budget.tool_calls

    def _calls_spent(self) -> str:
        limit = self._budget.tool_calls
        return f"The turn's budget of {limit} tool call{'' if limit == 1 else 's'} is spent"

    def _check_calls(self, *, waits: bool = True) -> None:
        """The calls of a batch that are within the limit may finish first. A subagent is not waited for."""
        if not self._is_past(self._count):
            return
        running = [call for id, call in self._open.items() if call.is_announced and id not in self._parents]
        is_busy = any(not self._is_past(call.number) for call in running)
        if not waits or not is_busy or self._is_past(self._count - _LONGEST_BATCH):
            self._turn.stop("budget", self._calls_spent())

    def _check_usage(self) -> None:
        budget, usage = self._budget, self._turn.usage
        if budget.tokens is not None and (used := _tokens(usage)) > budget.tokens:
            self._turn.stop("budget", f"The turn used {used:,} tokens, and its budget is {budget.tokens:,}")
        if budget.cost is not None and round(usage.cost or 0, 9) > budget.cost:
            self._turn.stop("budget", f"The turn cost ${usage.cost:g}, and its budget is ${budget.cost:g}")

    def _check_price(self) -> None:
        usage = self._turn.usage
        if self._budget.cost is None or not _tokens(usage):
            return
        if usage.cost is None:
            self._turn.stop("budget", "The CLI gives no cost for this model, so limit `tokens` instead of `cost`")
        elif not usage.cost:
            self._warn("The CLI prices this model at $0, so the budget's `cost` does not limit it. Limit `tokens`.")

    def _warn(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._turn.emit(Notice("warning", message))
