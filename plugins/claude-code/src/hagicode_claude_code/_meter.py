"""Usage during a turn. The CLI tells only running totals, for each model, from the conversation's start."""

from collections.abc import Iterator

import attrs

from hagicode import Usage
from hagicode.plugin import as_dict, as_float

_FIELDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "costUSD")


@attrs.define
class Meter:
    totals: dict[tuple[str, str], float] = attrs.Factory(dict)

    def advance(self, by_model: object) -> list[Usage]:
        """What these totals add to the highest so far; an answer to `get_usage` may be older than a result."""
        return [usage for model, used in as_dict(by_model).items() for usage in self._advance(model, as_dict(used))]

    def _advance(self, model: str, used: dict[str, object]) -> Iterator[Usage]:
        more = []
        for field in _FIELDS:
            before = self.totals.get((model, field), 0)
            self.totals[model, field] = now = max(before, as_float(used.get(field)) or 0)
            more.append(now - before)
        if any(more):
            taken, made, read, written = map(int, more[:-1])
            yield Usage(
                input_tokens=taken,
                output_tokens=made,
                cache_read_tokens=read,
                cache_write_tokens=written,
                cost=more[-1],
            )
