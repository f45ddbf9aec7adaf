"""Finds the subcommands, and turns expected errors into one line and an exit status."""

import sys
from importlib import metadata
from typing import Any

import click

from hagicode import HagicodeError, UsageError
from hagicode_console._text import printable


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(metadata.entry_points(group="hagicode.commands").names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for point in metadata.entry_points(group="hagicode.commands", name=cmd_name):
            command: click.Command = point.load()
            return command
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HagicodeError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            sys.exit(2 if isinstance(error, UsageError) else 1)
        except KeyboardInterrupt:
            sys.exit(130)


@click.group(cls=_Commands)
def main() -> None:
    """Drive coding agents."""
