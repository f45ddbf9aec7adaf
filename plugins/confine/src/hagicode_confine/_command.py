"""Confinement for any command."""

import contextlib
import logging
import os
import sys
from collections.abc import AsyncIterator, Callable

import attrs

from hagicode import Unsupported
from hagicode.plugin import Launcher, Spawn
from hagicode_confine._layout import inner_environment, lay_out
from hagicode_confine._options import Wanted, confinement_of
from hagicode_confine._probe import probe

log = logging.getLogger("hagicode")


def require_linux() -> None:
    if sys.platform != "linux":
        raise Unsupported(probe().problem)


def launcher(confine: Wanted | None = True, *, on_warning: Callable[[str], object] = log.warning) -> Launcher | None:
    """For `run_command(..., launcher=)`. The command's `cwd` is the workspace, and `confine=False` gives `None`.

    `on_warning` gets what would be a session's notices, such as a refused host.
    """
    if (wanted := confinement_of(confine)) is None:
        return None
    require_linux()
    from hagicode_confine._sandbox import Sandbox  # noqa: PLC0415  (it imports only on Linux)

    @contextlib.asynccontextmanager
    async def launch(spawn: Spawn) -> AsyncIterator[Spawn]:
        inherited = {name: value for name, value in spawn.env.items() if name in spawn.inherited}
        given = {name: value for name, value in spawn.env.items() if name not in inherited}
        layout = lay_out(wanted, os.path.realpath(spawn.cwd), "commands", spawn.env)
        os.makedirs(layout.private_home, 0o700, exist_ok=True)
        inner = attrs.evolve(spawn, env=inner_environment(layout, inherited, given))
        async with (sandbox := Sandbox(inner, layout, None, on_warning)).open() as outer:
            yield outer
            await sandbox.inspect()

    return launch
