"""The value of `budget=`."""

import math

import attrs

from hagicode import InvalidOption


@attrs.frozen
class Budget:
    """The most that one turn may use. `tokens` are input, output and cached ones together; `cost` is in US dollars."""

    tool_calls: int | None = None
    tokens: int | None = None
    cost: float | None = None

    def __attrs_post_init__(self) -> None:
        if self.tool_calls is not None and not (type(self.tool_calls) is int and self.tool_calls >= 0):
            raise _refusal("tool_calls", self.tool_calls, "a whole number from 0 up, such as 50")
        if self.tokens is not None and not (type(self.tokens) is int and self.tokens > 0):
            raise _refusal("tokens", self.tokens, "a whole number above 0, such as 200000")
        if self.cost is not None and not (type(self.cost) in (int, float) and 0 < self.cost < math.inf):
            raise _refusal("cost", self.cost, "a number of US dollars above 0, such as 2.5")


def _refusal(name: str, value: object, wanted: str) -> InvalidOption:
    return InvalidOption(f"The budget's `{name}` is {value!r}; give {wanted}.")
