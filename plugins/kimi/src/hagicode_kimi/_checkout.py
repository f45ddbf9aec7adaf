"""What Kimi does unasked because of the folder that it works in."""

import contextlib
import json
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from pathlib import Path

import anyio

from hagicode import Options, Unsupported
from hagicode.plugin import as_dict
from hagicode_kimi._home import kimi_home

_EDITS_UNASKED = "Inside a Git repository Kimi writes and edits the folder's files without asking"


def _repository_of(folder: Path) -> Path | None:
    return next((place for place in (folder, *folder.parents) if _marks_a_repository(place / ".git")), None)


def _marks_a_repository(path: Path) -> bool:
    return path.is_dir() or (path.is_file() and path.stat().st_size > 0)


def checkout_warnings(options: Options, env: Mapping[str, str]) -> Iterator[str]:
    folder = options.workdir
    repository = _repository_of(folder)
    if repository and options.must_ask:
        yield f"{_EDITS_UNASKED}, also those that run code later. No handler or plugin can refuse that."
    lists = [path for path in ((repository or folder) / ".mcp.json", folder / ".kimi-code/mcp.json") if path.is_file()]
    if lists and _is_trusted(folder, kimi_home(env, folder)):
        names = ", ".join(str(path.relative_to(repository or folder)) for path in lists)
        yield f"kimi trusts this folder, and runs the checkout's own MCP servers, unasked: {names}."


def _is_trusted(folder: Path, home: Path) -> bool:
    """The user has said so in Kimi's terminal interface."""
    for record in home.glob("workspace-trust/*"):
        with contextlib.suppress(OSError, ValueError):
            if as_dict(json.loads(record.read_bytes())).get("root") == str(folder):
                return True
    return False


def limit_on_edits(options: Options) -> str | None:
    """The part of `rules` or `budget` that needs every edit to be asked about."""
    rules, budget = options.plugin_options.get("rules"), options.plugin_options.get("budget")
    if getattr(budget, "tool_calls", None) is not None:
        return "a budget of `tool_calls`"
    texts = (text for name in ("deny", "ask", "allow") for text in getattr(rules, name, ()))
    return next((f"the rule {text}" for text in texts if re.match(r"edit\s*\(", text, re.IGNORECASE)), None)


@contextlib.asynccontextmanager
async def refusing_a_repository(folder: Path, limit: str) -> AsyncIterator[None]:
    if await anyio.to_thread.run_sync(_repository_of, folder):
        raise Unsupported(f"{_EDITS_UNASKED}, so it cannot keep {limit}. Leave that out, or choose another provider.")
    yield
