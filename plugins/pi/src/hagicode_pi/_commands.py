"""`hagicode pi`. Only the console loads this module, and it brings click."""

import json
from collections.abc import Iterator
from pathlib import Path

import attrs
import click

from hagicode.plugin import as_dict, as_dicts, as_str, text_of
from hagicode_console import printable
from hagicode_pi._files.listing import list_sessions
from hagicode_pi._files.session import SessionFile
from hagicode_pi.types import Entry

_GIST_CHARACTERS = 80
_DEEPEST_INDENT = 20  # Keeps the output linear in a session that forks at every step.
_GIST_KEYS = ("summary", "name", "label", "modelId", "model", "thinkingLevel", "customType", "command")


@click.group()
def pi() -> None:
    """Read the session files of Pi and OMP."""


@pi.command()
@click.option("-C", "--cwd", type=click.Path(path_type=Path), help="Only the sessions of this project.")
@click.option("--session-dir", type=click.Path(path_type=Path), help="Look here, for example in ~/.omp/agent/sessions.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
def sessions(cwd: Path | None, session_dir: Path | None, as_json: bool) -> None:
    """List sessions, latest first."""
    found = list_sessions(cwd, session_dir=session_dir)
    if not found:
        click.echo("No sessions were found.", err=True)
    for info in found:
        if as_json:
            times = {"created": info.created.isoformat(), "modified": info.modified.isoformat()}
            click.echo(json.dumps({**attrs.asdict(info), "path": str(info.path), **times}))
            continue
        about = f"{info.message_count} messages  {_gist(info.name or info.first_message)}"
        click.echo(_one_line(f"{info.modified.astimezone():%Y-%m-%d %H:%M}  {info.id}  {about}"))
        click.echo(f"  {_one_line(str(info.path))}")


@pi.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="The current branch's messages, one a line.")
def show(file: Path, as_json: bool) -> None:
    """Show a session's tree. A star marks the current branch."""
    session = SessionFile(file)
    if damaged := session.damaged_lines:
        click.echo(f"Warning: {len(damaged)} damaged line(s) skipped; the first is line {damaged[0]}.", err=True)
    for line in map(json.dumps, session.context().messages) if as_json else map(_one_line, _tree(session)):
        click.echo(line)


def _tree(session: SessionFile) -> Iterator[str]:
    """A chain stays in its column; only a fork indents."""
    yield "  ".join(filter(None, [f"Session {session.id}", session.name, as_str(session.header.get("cwd"))]))
    current = {id(entry) for entry in session.lineage()}
    rows = list(session.walk())
    # For each entry on the way down: the bars to its left, and how many of its children are yet to come.
    above: list[tuple[str, int, bool]] = []
    child_counts = _child_counts(rows)
    above.append(("", child_counts[-1], child_counts[-1] > 1))
    for row, (depth, entry) in enumerate(rows):
        del above[depth + 1 :]
        bars, waiting, is_fork = above[depth]
        above[depth] = bars, waiting - 1, is_fork
        joint, below = ("", "") if not is_fork else ("├─ ", "│  ") if waiting > 1 else ("└─ ", "   ")
        above.append(((bars + below)[: 3 * _DEEPEST_INDENT], child_counts[row], child_counts[row] > 1))
        label = f" [{name}]" if (name := session.label(entry["id"])) else ""
        yield f"{'*' if id(entry) in current else ' '} {bars}{joint}{entry['id']}{label} {_described(entry)}"


def _child_counts(rows: list[tuple[int, Entry]]) -> list[int]:
    """For each row, and last for the roots."""
    counts, ancestors = [0] * (len(rows) + 1), [-1]
    for row, (depth, _) in enumerate(rows):
        ancestors[depth + 1 :] = [row]
        counts[ancestors[depth]] += 1
    return counts


def _described(entry: Entry) -> str:
    subject = as_dict(entry.get("message")) if entry.get("type") == "message" else entry
    calls = [f"{as_str(block.get('name'))}()" for block in as_dicts(subject.get("content")) if "arguments" in block]
    text = " ".join([text_of(subject.get("content")), *calls]).strip() or as_str(subject.get("errorMessage"))
    text = text or next((value for key in _GIST_KEYS if (value := as_str(subject.get(key)))), "")
    kind = as_str(subject.get("role") if subject is not entry else entry.get("type"))
    return f"{kind}: {_gist(text)}" if text else kind


def _gist(text: str) -> str:
    words = " ".join(text[: 20 * _GIST_CHARACTERS].split())
    return words if len(words) <= _GIST_CHARACTERS else f"{words[: _GIST_CHARACTERS - 1]}…"


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")
