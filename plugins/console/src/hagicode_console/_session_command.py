"""For a plugin's command that opens sessions."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from hagicode import InvalidOption
from hagicode_console._limit_flags import limit_flags

if TYPE_CHECKING:
    from hagicode.plugin import Provider


def session_command(function: "Callable[[Provider, dict[str, Any]], None]") -> click.Command:
    """Makes a command with the flags of `run` that set up a session. `function` gets the provider and its options."""
    from hagicode_console._flags import Flags, agent_command, mcp_config_flag  # noqa: PLC0415  (slow to import)

    @functools.wraps(function)
    def command(**shared: Any) -> None:
        flags = Flags(**shared)
        if flags.images:
            raise InvalidOption("This command takes no prompt, so leave out --image.")
        function(flags.provider, flags.options())

    return agent_command(limit_flags(mcp_config_flag(command)))
