"""`hagicode hooks`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hagicode_console import printable
from hagicode_observe._hooks import HookEdit, inspect_hooks, install_hooks, places, remove_hooks

_TRUST_NOTES = {
    "claude": "Claude Code runs hooks only in a folder that you trust.",
    "codex": "Codex will ask you to review the new hooks at its next start; they run once you trust them.",
    "gemini": "Gemini runs hooks only in a folder that you trust.",
}


@click.group()
def hooks() -> None:
    """Set up an agent's hooks, which report its state."""


def _subcommand(function: Callable[..., None]) -> click.Command:
    options = [
        click.argument("agent"),
        click.option("--scope", type=click.Choice(["user", "project", "local"]), help="Whose file.  [default: user]"),
        click.option("-C", "cwd", metavar="DIR", type=click.Path(exists=True, file_okay=False), help="The project."),
        click.option("--command", help="A shell command of yours, in place of the hagicode receiver."),
        click.option("--dry-run", is_flag=True, help="Show the diff, and change nothing."),
    ]
    for option in reversed(options):
        function = option(function)
    return hooks.command()(function)


def _say(text: str | Path) -> None:
    click.echo(printable(str(text)))


def _report(edit: HookEdit, done: str, unneeded: str, *, dry_run: bool) -> None:
    if not edit.changed:
        _say(f"{unneeded} {edit.path}")
    else:
        _say(edit.diff.removesuffix("\n") if dry_run else f"{done} {edit.path}")
    if edit.backup:
        _say(f"Backup: {edit.backup}")


@_subcommand
def install(agent: str, scope: places.Scope | None, dry_run: bool, **where: Any) -> None:
    """Add the hooks for AGENT: claude, codex, gemini or opencode."""
    edit = install_hooks(agent, scope=scope or "user", dry_run=dry_run, **where)
    _report(edit, "Installed in", "Already installed in", dry_run=dry_run)
    if edit.changed and not dry_run and (note := _TRUST_NOTES.get(places.canonical(agent))):
        _say(note)
    if sys.platform == "win32" and not where["command"]:
        _say("On Windows nothing listens to the receiver, and it needs `sh` on PATH. Use --command for your own.")


@_subcommand
def remove(agent: str, scope: places.Scope | None, dry_run: bool, **where: Any) -> None:
    """Take the hooks for AGENT out again."""
    edit = remove_hooks(agent, scope=scope or "user", dry_run=dry_run, **where)
    _report(edit, "Removed from", "Not installed in", dry_run=dry_run)


@_subcommand
def status(agent: str, scope: places.Scope | None, dry_run: bool, **where: Any) -> None:
    """Show where the hooks for AGENT are installed; without --scope, for every scope."""
    for each in [scope] if scope else places.scopes(places.canonical(agent)):
        found = inspect_hooks(agent, scope=each, **where)
        incomplete = f"incomplete, lacks {', '.join(found.missing)}" if found.present else "not installed"
        _say(f"{each}: {'installed' if found.installed else incomplete} ({found.path})")
