"""How a turn came out."""

from typing import Any, Literal, TypeVar

import attrs

from hagicode._value import Value

Status = Literal["completed", "cancelled", "failed"]
ErrorKind = Literal[
    "auth", "rate_limit", "model", "session_not_found", "crashed", "timeout", "protocol", "invalid_output"
]
StopReason = Literal["end", "token_limit", "refusal", "context_limit", "turn_limit", "blocked", "empty", "budget"]

_N = TypeVar("_N", int, float)


def _add(a: _N | None, b: _N | None) -> _N | None:
    return b if a is None else a if b is None else a + b


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Usage(Value):
    """What one turn used. The token fields do not overlap; `None` means unknown. `cost` is in US dollars."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=_add(self.input_tokens, other.input_tokens),
            output_tokens=_add(self.output_tokens, other.output_tokens),
            cache_read_tokens=_add(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens=_add(self.cache_write_tokens, other.cache_write_tokens),
            cost=_add(self.cost, other.cost),
        )


@attrs.frozen(eq=False, repr=False)
class FileChange(Value):
    """A change to one file. `diff` is a unified diff, or `None` where the change cannot be shown."""

    path: str
    diff: str | None = None


@attrs.frozen(eq=False, repr=False)
class TurnError(Value):
    """Why a turn failed. `exit_code` is set if the CLI exited; `stderr` is the tail of its diagnostics."""

    kind: ErrorKind
    message: str
    exit_code: int | None = attrs.field(default=None, kw_only=True)
    stderr: str = attrs.field(default="", kw_only=True)


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Result(Value):
    """The outcome of a turn. `text` is the final answer, without what the agent said between tool calls.

    `stop_reason` is `None` where the turn did not get that far, or the CLI does not tell. Any but "end" is a failure.
    `changes` is `None` unless they were tracked and could be taken. `extras` is what plugins added.
    """

    status: Status
    text: str = ""
    output: Any = None
    session_id: str | None = None
    usage: Usage = Usage()
    error: TurnError | None = None
    stop_reason: StopReason | None = attrs.field(default=None, eq=False)  # Older programs build results without it.
    extras: dict[str, Any] = attrs.field(factory=dict, eq=False)
    changes: tuple[FileChange, ...] | None = attrs.field(default=None, eq=False)
