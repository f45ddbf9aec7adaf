"""`hagicode avif`."""

import sys
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from hagicode_avif._converter import Converter, Outcome
from hagicode_avif._options import Options
from hagicode_console import printable

_CONVERTER_SETTINGS = ("max_bytes", "max_pixels", "concurrency", "backend")


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.argument("destination", metavar="DEST", type=click.Path())
@click.option("--quality", type=int, metavar="N", help="1 to 100.  [default: 60]")
@click.option("--speed", type=int, metavar="N", help="0 (smallest output) to 10 (fastest).  [default: 6]")
@click.option("--chroma", type=click.Choice(["auto", "420", "444"]), help="444 keeps coloured text sharp.")
@click.option("--alpha", type=click.Choice(["keep", "flatten"]), help="Keep transparency, or fill it.")
@click.option("--background", metavar="#RRGGBB", help="What flattening fills with.  [default: #ffffff]")
@click.option("--width", type=int, metavar="PIXELS", help="The greatest width.")
@click.option("--height", type=int, metavar="PIXELS", help="The greatest height.")
@click.option("--resize", type=click.Choice(["fit", "cover"]), help="Shrink into that box, or fill it and crop.")
@click.option("--keep-metadata", is_flag=True, help="Keep EXIF and XMP, any GPS position included.")
@click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
@click.option("--max-bytes", type=int, metavar="N", help="Refuse larger files.  [default: 64 MiB]")
@click.option("--max-pixels", type=int, metavar="N", help="Refuse larger images.  [default: 64 million]")
@click.option("--concurrency", type=int, metavar="N", help="Images at a time.  [default: one a core]")
@click.option("--backend", metavar="NAME", help="Use this plugin; the built-in one is vips.")
def avif(source: Path, destination: str, overwrite: bool, **settings: Any) -> None:
    """Convert an image, or a folder of images, to AVIF."""
    given = {name: value for name, value in settings.items() if value is not None}
    limits = {name: given.pop(name) for name in _CONVERTER_SETTINGS if name in given}
    options, converter, target = Options(**given), Converter(**limits), Path(destination)
    if source.is_dir():
        sys.exit(_convert_folder(converter, source, target, options, overwrite))
    if target.is_dir() or destination.endswith(("/", "\\")):
        target /= f"{source.stem}.avif"
    done = converter.convert(source, target, options=options, overwrite=overwrite)
    click.echo(f"{printable(str(target))}: {done.width}x{done.height}, {_sizes(done.source_bytes, len(done.data))}")


def _convert_folder(converter: Converter, source: Path, target: Path, options: Options, overwrite: bool) -> int:
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None)

        def show(outcome: Outcome, total: int) -> None:
            if outcome.error:
                console.print(f"Error: {printable(str(outcome.error))}")
            bar.update(task, total=total, advance=1)

        outcomes = converter.convert_folder(source, target, options=options, overwrite=overwrite, on_progress=show)
    failed = sum(outcome.error is not None for outcome in outcomes)
    sizes = _sizes(sum(each.source_bytes for each in outcomes), sum(each.output_bytes for each in outcomes))
    click.echo(f"{len(outcomes) - failed} converted ({sizes}), {failed} failed")
    return 1 if failed else 0


def _sizes(before: int, after: int) -> str:
    return f"{decimal(before)} to {decimal(after)}"
