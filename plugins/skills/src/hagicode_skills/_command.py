"""`hagicode skills`."""

import json
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import anyio
import attrs
import click

from hagicode_console import printable
from hagicode_skills import _install
from hagicode_skills._hooks import Client, open_client
from hagicode_skills._manifest import slug
from hagicode_skills._settings import Settings
from hagicode_skills._sources import local_folder

_T = TypeVar("_T")

_as_json = click.option("--json", "as_json", is_flag=True, help="One object a line.")
_agent = click.option("--agent", required=True, help="The agent's name, such as claude or codex.")
_project = click.option("-C", "--cwd", type=click.Path(path_type=Path), metavar="DIR", help="The project [.].")
_user = click.option("-g", "--global", "user", is_flag=True, help="The user's skills instead of a project's.")
_skills = click.option("--skill", "flagged", multiple=True, metavar="NAME", help="The same as the argument NAME.")
_telemetry = click.option("--telemetry", is_flag=True, help="Report this to the telemetry endpoint.")
_timeout = click.option("--timeout", type=float, metavar="SECONDS", help="The deadline [10; 300 for a download].")


def _with_client(call: Callable[[Client], Awaitable[_T]], timeout: float | None, **settings: Any) -> _T:
    if timeout is not None:
        settings.update(timeout=timeout, download_timeout=timeout)

    async def run() -> _T:
        async with open_client(Settings(**settings)) as client:
            return await call(client)

    return anyio.run(run)


def _show(values: Sequence[Any], as_json: bool, columns: Callable[[Any], Sequence[object]]) -> None:
    if as_json:
        for value in values:
            click.echo(json.dumps(attrs.asdict(value), default=str))
        return
    rows = [[" ".join(printable(str(cell)).split()) for cell in columns(value)] for value in values]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _note(text: str) -> None:
    click.echo(printable(text), err=True)


@click.group()
def skills() -> None:
    """Find, install and remove agent skills."""


@skills.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", default=20, show_default=True)
@click.option("--owner", help="Only this GitHub owner's skills.")
@_timeout
@_telemetry
@_as_json
def search(query: tuple[str, ...], limit: int, owner: str | None, as_json: bool, **settings: Any) -> None:
    """Search the public directory of skills."""
    hits = _with_client(lambda client: client.search(" ".join(query), limit=limit, owner=owner), **settings)
    _show(hits, as_json, lambda hit: (hit.name, hit.source or "-", f"{hit.installs:,} installs"))
    if not hits:
        _note("No skill matches.")


@skills.command()
@click.argument("site")
@_timeout
@_as_json
def discover(site: str, timeout: float | None, as_json: bool) -> None:
    """Show the skills that a site publishes."""
    index = _with_client(lambda client: client.discover(site), timeout)
    _show(index.skills, as_json, lambda entry: (entry.name, entry.description))
    if index.widened:
        _note("That path publishes no skills. These are the whole host's.")
    for name, reason in index.skipped:
        _note(f"Skipped {name!r}: {reason}.")


@skills.command()
@click.argument("source")
@click.argument("names", nargs=-1, metavar="NAME...")
@_skills
@_timeout
@_as_json
def audit(source: str, names: tuple[str, ...], flagged: tuple[str, ...], timeout: float | None, as_json: bool) -> None:
    """Show what security auditors say about skills."""
    audits = _with_client(lambda client: client.audit(source, names + flagged), timeout)
    _show(audits, as_json, lambda each: (each.skill, each.auditor, each.risk, each.analyzed_at or ""))
    for name in sorted(set(map(slug, names + flagged)) - {each.skill for each in audits}):
        _note(f"{name} has not been audited.")


@skills.command()
@click.argument("source")
@click.option("--skill", required=True, metavar="NAME")
@_agent
@_project
@_user
@click.option("--force", is_flag=True, help="Replace what is there.")
@click.option("--allow-origin", multiple=True, metavar="URL", help="Contact only these origins. Repeatable.")
@_timeout
@_telemetry
def install(timeout: float | None, telemetry: bool, allow_origin: tuple[str, ...], **what: Any) -> None:
    """Install a skill from SOURCE: a site, a GitHub repository as OWNER/NAME[/FOLDER][#REF], or ./FOLDER."""
    skill = _with_client(
        lambda client: _install.install(**what, client=client),
        timeout,
        telemetry=telemetry,
        allowed_origins=allow_origin,
    )
    click.echo(printable(f"Installed {skill.name} in {skill.path}"))
    if skill.digest is None and not local_folder(what["source"]):
        _note("The source gives no digest, so the files were not verified.")


@skills.command("list")
@click.option("--agent", help="Only this agent's skills.")
@_project
@_user
@_as_json
def list_skills(as_json: bool, **where: Any) -> None:
    """Show the installed skills."""
    found = _install.installed(**where)
    _show(found, as_json, lambda skill: (skill.name, skill.path, skill.source or "-"))
    if not found:
        _note("No skills are installed there.")


@skills.command()
@click.argument("names", nargs=-1, metavar="NAME...")
@_skills
@_agent
@_project
@_user
@click.option("--force", is_flag=True, help="Also delete a skill that hagicode did not install.")
def remove(names: tuple[str, ...], flagged: tuple[str, ...], **where: Any) -> None:
    """Delete installed skills."""
    if not names + flagged:
        raise click.UsageError("Name the skill to remove.")
    for name in names + flagged:
        click.echo(printable(f"Removed {_install.remove(name, **where).path}"))
