"""Finds the subcommands, and turns expected errors into one line and an exit status."""

import difflib
import functools
import io
import os
import sys
from typing import Any, NoReturn

import click

from hagicode import HagicodeError, UsageError
from hagicode.plugin import find_entry_points
from hagicode_console._text import one_line, printable


@functools.cache
def _entry_points() -> dict[str, Any]:
    points = reversed(find_entry_points("hagicode.commands"))
    # Ours come last, so that no plugin takes their names.
    return {point.name: point for point in sorted(points, key=lambda point: point.value.startswith(f"{__package__}."))}


def _broken(point: Any, error: BaseException) -> click.Command:
    reason = one_line(f"{type(error).__name__}: {error}")

    def refuse(**_: object) -> NoReturn:
        raise UsageError(f"The plugin {point.name} ({point.value}) does not load: {reason}. Upgrade or remove it.")

    return click.Command(
        point.name,
        callback=refuse,
        params=[click.Argument(["anything"], nargs=-1)],
        short_help="Broken: its plugin does not load. Run it to see why.",
        context_settings={"ignore_unknown_options": True},
        add_help_option=False,
    )


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(status)


def _prepare_streams() -> None:
    """No character is fatal to print, and a stream that was closed before the start is never `None`."""
    for name, mode in (("stdin", "r"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if sys.stdout is None:
        _fail(f"stdout is closed. To discard the output, redirect it to {os.devnull}.", 2)
    # For a pipe or a file, Windows would choose a code page that lacks most scripts.
    encoding = "utf-8" if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_entry_points())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (point := _entry_points().get(cmd_name)) is None:
            close = "".join(
                f" Did you mean {name!r}?" for name in difflib.get_close_matches(cmd_name, _entry_points(), 1)
            )
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"There is no command {cmd_name!r}.{close}")
        try:
            command = point.load()
            if not isinstance(command, click.Command):
                raise TypeError("it is not a click command")
        except (Exception, SystemExit) as error:
            return _broken(point, error)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        _prepare_streams()
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            _fail(f"{one_line(error.format_message())} See `{(error.ctx or ctx).command_path} --help`.", 2)
        except HagicodeError as error:
            _fail(str(error), 2 if isinstance(error, UsageError) else 1)
        except KeyboardInterrupt:
            sys.exit(130)


@click.group("hagicode", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hagicode-console")
def main() -> None:
    """Drive coding agents. `hagicode demo` shows how, with no account."""
