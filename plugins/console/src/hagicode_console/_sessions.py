"""`hagicode sessions` and `hagicode models`."""

import json
import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import attrs
import click
from rich.cells import cell_len
from rich.text import Text

import hagicode
from hagicode import Event, InvalidOption, SessionInfo
from hagicode_console._flags import Flags, catalog_command
from hagicode_console._host import Host, plain_console, run_hosted
from hagicode_console._intents import summary
from hagicode_console._limit_flags import confinement
from hagicode_console._text import one_line, printable

_T = TypeVar("_T")

_FORMS = "show ID, export ID FILE, or import FILE"
_MOST_BUNDLE_BYTES = 256 * 1024 * 1024  # The core refuses more.
_JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _run(call: Callable[[], Awaitable[_T]], show: Callable[[Host, _T], object]) -> None:
    async def command(host: Host) -> int:
        with host.stoppable():
            show(host, await call())
        return host.stopped

    run_hosted(command)


def _print_table(host: Host, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Only the last column is cut to fit a terminal, so that an id can always be copied."""
    console, lines = plain_console(host.output.stdout), [header, *([*map(one_line, row)] for row in rows)]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*lines, strict=True)]
    table = []
    for *first, last in lines:
        padded = "".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(first, widths, strict=False))
        tail = Text(last)
        if console.is_terminal:
            tail.truncate(max(console.width - cell_len(padded), 30), overflow="ellipsis")
        table.append((padded + tail.plain).rstrip())
    console.print(table[0], style="bold")
    host.output.stdout.write("".join(f"{line}\n" for line in table[1:]))


def _print_json(host: Host, value: object) -> None:
    host.output.stdout.write(f"{json.dumps(value, indent=2)}\n")


def _print_sessions(host: Host, found: list[SessionInfo], *, as_json: bool, with_folder: bool) -> None:
    if as_json:
        fields = [(info.id, info.title, info.cwd, info.updated and info.updated.isoformat()) for info in found]
        return _print_json(host, [dict(zip(("id", "title", "cwd", "updated"), row, strict=True)) for row in fields])
    if not found:
        return host.console.print("There is no saved conversation" + ("." if with_folder else " in this folder."))
    rows = [
        [info.id, f"{info.updated.astimezone():%Y-%m-%d %H:%M}" if info.updated else ""]
        + [info.cwd or ""] * with_folder
        + [info.title]
        for info in found
    ]
    _print_table(host, ["ID", "UPDATED", *["FOLDER"] * with_folder, "TITLE"], rows)


def _print_history(host: Host, events: list[Event], *, as_json: bool) -> None:
    if as_json:
        host.output.stdout.write("".join(f"{hagicode.event_to_json(event)}\n" for event in events))
        return
    console, speech = plain_console(host.output.stdout), ""
    for event in [*(event for event in events if event.parent_id is None), None]:
        if isinstance(event, hagicode.TextDelta):
            speech += event.text
            continue
        if speech:
            console.print(printable(speech.rstrip()))
        speech = ""
        match event:
            case hagicode.UserMessage(text):
                console.print("\n> " + printable(text).replace("\n", "\n> ") + "\n", style="bold")
            case hagicode.ToolCall():
                about = summary(attrs.evolve(event, cwd=None), "")
                console.print(f"● {one_line(event.name, 60)} {one_line(about, 200)}".rstrip(), style="cyan")
            case hagicode.ToolResult(_, output, is_error):
                last = one_line(output.rstrip().rpartition("\n")[2], 200) or "no output"
                console.print(f"  {'✗' if is_error else '✓'} {last}", style="dim")
            case hagicode.Notice(kind, message):
                console.print(f"! {kind.capitalize()}: {one_line(message, 1000)}", style="yellow")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _write_bundle(path: str, data: bytes) -> None:
    try:
        with click.open_file(path, "wb") if path == "-" else open(path, "xb", opener=_private) as file:
            file.write(data)
    except OSError as error:
        raise InvalidOption(f"{path} cannot be written: {error.strerror}. Name another file.") from None


def _read_bundle(path: str) -> bytes:
    try:
        with click.open_file(path, "rb") as file:
            return bytes(file.read(_MOST_BUNDLE_BYTES + 1))
    except OSError as error:
        raise InvalidOption(f"{path} cannot be read: {error.strerror}.") from None


@catalog_command
@click.argument("words", nargs=-1, metavar="[show ID | export ID FILE | import FILE]")
@_JSON
def sessions(words: tuple[str, ...], as_json: bool, confine: bool, **shared: Any) -> None:
    """List an agent's saved conversations, or show, export or import one.

    The list is of every folder, unless -C names one. A FILE of - is stdout or stdin. With --confine, the
    conversations are those of the folder's confined sessions.
    """
    flags = Flags(**shared, limits=confinement(confine))
    name, options = flags.provider.name, flags.options()
    match words:
        case []:
            _run(
                lambda: hagicode.sessions(name, **options),
                lambda host, found: _print_sessions(host, found, as_json=as_json, with_folder="cwd" not in options),
            )
        case ["show", id]:
            _run(
                lambda: hagicode.history(name, id, **options),
                lambda host, events: _print_history(host, events, as_json=as_json),
            )
        case ["export", id, path]:
            if path == "-" and sys.stdout.isatty():
                raise InvalidOption("A bundle is binary. Name a file, or redirect stdout.")
            _run(lambda: hagicode.export_session(name, id, **options), lambda _, data: _write_bundle(path, data))
        case ["import", path]:
            data = _read_bundle(path)
            _run(
                lambda: hagicode.import_session(data, provider=name, **options),
                lambda host, id: _print_json(host, {"id": id}) if as_json else host.output.stdout.write(f"{id}\n"),
            )
        case _:
            raise click.UsageError(f"After the provider comes nothing, {_FORMS}.")


@catalog_command
@_JSON
def models(as_json: bool, confine: bool, **shared: Any) -> None:
    """List the models that -m takes."""

    def show(host: Host, found: list[hagicode.ModelInfo]) -> None:
        if as_json:
            return _print_json(host, [{"id": model.id, "title": model.title} for model in found])
        _print_table(host, ["ID", "TITLE"], [[model.id, model.title] for model in found])

    flags = Flags(**shared, limits=confinement(confine))
    _run(lambda: hagicode.models(flags.name, **flags.options()), show)
