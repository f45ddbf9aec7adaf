"""What lets a plugin start something else in the place of a process."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path

import attrs

from hagicode._value import Value


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Spawn(Value):
    """A process about to start, with its whole environment.

    It listens on the loopback ports `ports_in`, for the host, and must reach the host's `ports_out`. It is told to
    start the commands `helpers`. The variables `inherited` are in `env` only because the host has them.
    """

    argv: Sequence[str] = attrs.field(repr=False)
    env: Mapping[str, str] = attrs.field(repr=False)
    cwd: Path
    scratch: Path
    ports_in: Sequence[int] = ()
    ports_out: Sequence[int] = ()
    helpers: Sequence[Sequence[str]] = attrs.field(default=(), repr=False)
    inherited: Collection[str] = attrs.field(default=(), repr=False)


Launcher = Callable[[Spawn], AbstractAsyncContextManager[Spawn]]
"""Gives what to start in the place of a `Spawn`, and is left once that process is gone."""


def chained(launchers: Sequence[Launcher]) -> Launcher:
    @asynccontextmanager
    async def launch(spawn: Spawn) -> AsyncIterator[Spawn]:
        async with AsyncExitStack() as stack:
            for launcher in launchers:
                spawn = await stack.enter_async_context(launcher(spawn))
            yield spawn

    return launch
