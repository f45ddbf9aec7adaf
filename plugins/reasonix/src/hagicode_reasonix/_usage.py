"""Each status holds the turn's totals so far."""

import attrs

from hagicode import Usage
from hagicode.plugin import Frame, Mapped, as_float, as_int

_COUNTS = ("promptTokens", "cacheHitTokens", "completionTokens")


@attrs.frozen
class Totals:
    prompt: int = 0
    cached: int = 0
    output: int = 0
    cost: float | None = None

    @classmethod
    def read(cls, used: Frame) -> "Totals":
        prompt, cached, output = (as_int(used.get(key)) or 0 for key in _COUNTS)
        cost = as_float(used.get("estimatedCost")) if used.get("currency") == "USD" else None
        return cls(prompt, cached, output, cost)

    def since(self, before: "Totals") -> list[Mapped]:
        if self.prompt < before.prompt:  # A new turn.
            before = Totals()
        if self == before:
            return []
        cached = self.cached - before.cached
        return [
            Usage(
                input_tokens=self.prompt - before.prompt - cached,
                output_tokens=self.output - before.output,
                cache_read_tokens=cached,
                cost=None if self.cost is None else self.cost - (before.cost or 0),
            )
        ]
