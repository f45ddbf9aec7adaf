"""What the core needs from the plugins behind `tools=`, `output=` and recording."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import attrs

from hagicode._value import Value

HOST_SERVER = "hagicode"
"""The MCP server name under which host tools are offered."""


@attrs.frozen(eq=False, repr=False)
class HostTool(Value):
    """A Python function, ready for an agent. `call` gives the output and whether it is an error; it never raises."""

    name: str
    description: str
    schema: dict[str, Any]
    call: Callable[[dict[str, Any]], Awaitable[tuple[str, bool]]]

    async def __call__(self, input: dict[str, Any]) -> tuple[str, bool]:
        return await self.call(input)


class OutputType(Protocol):
    """Asks for a typed result and checks it."""

    @property
    def schema(self) -> dict[str, Any]: ...

    def ask(self, prompt: str) -> str:
        """`prompt` with the schema added, for a CLI that has no schema support of its own."""

    def parse(self, text: str, value: Any) -> Any:
        """The checked result from the CLI's structured `value`, or else from `text`. Raises `ValueError`."""

    def repair(self, problem: str) -> str:
        """The prompt for the one further attempt."""


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Launch(Value):
    """A process about to start, as a recorder sees it. `secrets` grows when the driver learns one."""

    provider: str
    argv: Sequence[str] = attrs.field(repr=False)
    cwd: Path
    scratch: Path
    env: Mapping[str, str] = attrs.field(repr=False)
    secrets: list[str] = attrs.field(repr=False)


Tap = Callable[[str, Any], None]
"""Gets a direction and its data: a frame for `in` and `out`, text for `stdin`, `noise` and `err`, nothing for
`eof`, and last the code for `exit`."""
