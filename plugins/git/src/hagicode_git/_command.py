"""`hagicode repos`."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import click

from hagicode_console import printable
from hagicode_git._discovery import DEFAULT_DEPTH, DEFAULT_SKIP, absolute
from hagicode_git._inspection import DEFAULT_TIMEOUT, scan
from hagicode_git._state import BrokenRepository, Repository


@click.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one object a line.")
@click.option("--depth", default=DEFAULT_DEPTH, show_default=True, metavar="N", help="How many levels to search.")
@click.option("--skip", multiple=True, metavar="PATTERN", help="Also pass over folders of this name. May be repeated.")
@click.option("--no-default-skip", is_flag=True, help=f"Search {', '.join(DEFAULT_SKIP)} too.")
@click.option("--follow-links", is_flag=True, help="Search folders behind symbolic links.")
@click.option("--timeout", default=DEFAULT_TIMEOUT, show_default=True, metavar="SECONDS", help="For each git command.")
def repos(folder: Path, as_json: bool, skip: tuple[str, ...], no_default_skip: bool, **settings: Any) -> None:
    """List the Git repositories under DIR, with their state."""
    found = []
    skip += () if no_default_skip else DEFAULT_SKIP
    for repository in scan(folder, skip=skip, on_unreadable=_warn_unreadable, **settings):
        found.append(repository)
        if as_json:
            click.echo(_to_json(repository))
    if not found:
        _warn(f"There are no Git repositories within {settings['depth']} levels of {folder}.")
    elif not as_json:
        _print_table(found, absolute(folder))
    broken = [BrokenRepository(each.path, each.error) for each in found if each.error]
    for error in broken:
        _warn(f"Error: {error}")
    sys.exit(1 if broken else 0)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def _warn(message: str) -> None:
    click.echo(_one_line(message), err=True)


def _warn_unreadable(error: OSError) -> None:
    _warn(f"Skipped {error.filename}: {error.strerror}.")


def _to_json(repository: Repository) -> str:
    fields = {**attrs.asdict(repository), "head": repository.head, "dirty": repository.dirty}
    return json.dumps(fields, default=os.fspath)


def _print_table(repositories: Sequence[Repository], root: Path) -> None:
    # Imported here because --json has no use for its start-up time.
    from rich.cells import cell_len  # noqa: PLC0415

    rows = [["PATH", "BRANCH", "UPSTREAM", "STATE", "REMOTE"]]
    for each in repositories:
        remote = min(each.remotes, key=lambda remote: remote.name != "origin").url if each.remotes else ""
        cells = (str(each.path.relative_to(root)), _head(each), _upstream(each), _state(each), remote)
        rows.append([_one_line(cell) for cell in cells])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    # Never wrapped or cut, so that a row stays one line for grep.
    for row in rows:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        click.echo("  ".join(padded).rstrip())


def _head(repository: Repository) -> str:
    match repository.head:
        case "detached":
            return f"(detached at {(repository.commit or '')[:7]})"
        case "unborn":
            return f"{repository.branch} (unborn)"
        case _:
            return repository.branch or ""


def _upstream(repository: Repository) -> str:
    if repository.upstream is None:
        return ""
    if repository.ahead is None:
        return f"{repository.upstream} (gone)"
    distances = (("+", repository.ahead), ("-", repository.behind))
    return " ".join([repository.upstream, *(f"{sign}{count}" for sign, count in distances if count)])


def _state(repository: Repository) -> str:
    if repository.error:
        return "broken"
    if repository.kind == "bare":
        return "bare"
    changes = {
        "in conflict": repository.conflicts,
        "staged": repository.staged,
        "unstaged": repository.unstaged,
        "untracked": repository.untracked,
    }
    parts = [f"{repository.operation} in progress"] if repository.operation else []
    parts += [f"{len(paths)} {label}" for label, paths in changes.items() if paths]
    return (", ".join(parts) or "clean") + (" (approximate)" if repository.approximate else "")
