"""`hagicode top`."""

import datetime
import json
import time
from typing import Any

import click
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from hagicode_console import printable
from hagicode_observe._runtime import watched

_REFRESH_SECONDS = 0.25
# In the order in which they need a person.
_STYLES = {"waiting_for_user": "bold yellow", "turn_complete_waiting": "green", "running": "cyan"}


def _entries() -> list[dict[str, Any]]:
    ranks = {state: rank for rank, state in enumerate(_STYLES)}
    return sorted(watched(), key=lambda entry: (ranks.get(entry["state"], len(ranks)), entry["time"]))


def _table() -> Table | Text:
    if not (entries := _entries()):
        return Text("No agent is being watched. Start one with `hagicode watch AGENT`.")
    table = Table(box=None, pad_edge=False)
    for title in ("PID", "AGENT", "STATE", "REASON", "FOR"):
        table.add_column(title, no_wrap=True)
    table.add_column("FOLDER", overflow="fold")
    for entry in entries:
        age = datetime.timedelta(seconds=max(0, int(time.time() - entry["time"])))
        cells = (entry["pid"], entry["agent"], entry["state"], entry["reason"] or "", age, entry["cwd"])
        style = "red" if entry["reason"] == "turn_failed" else _STYLES.get(entry["state"])
        table.add_row(*(Text(printable(str(cell))) for cell in cells), style=style)
    return table


@click.command()
@click.option("--once", is_flag=True, help="Print the table and exit, as when the output is no terminal.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON line for each agent and exit.")
def top(once: bool, as_json: bool) -> None:
    """Show your watched agents, those that wait for you first. Ctrl-C leaves."""
    console = Console()
    if as_json:
        for entry in _entries():
            click.echo(json.dumps(entry))
    elif once or not console.is_terminal or console.is_dumb_terminal:
        console.print(_table())
    else:
        with Live(_table(), console=console, auto_refresh=False, screen=True) as live:
            while True:
                live.update(_table(), refresh=True)
                time.sleep(_REFRESH_SECONDS)
