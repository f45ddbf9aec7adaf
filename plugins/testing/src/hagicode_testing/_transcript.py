"""The transcript format: JSON Lines, a header and then each process's traffic. docs/testing.md describes it."""

import json
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hagicode import InvalidOption

FORMAT = "hagicode-transcript"
VERSION = 1

Entry = dict[str, Any]


def places(cwd: Path, scratch: Path, env: Mapping[str, str], executable: str | None = None) -> dict[str, str]:
    """This machine's paths by the name that stands for each in a transcript."""
    homes = {"<home>": env.get("HOME") or env.get("USERPROFILE"), "<user-home>": os.path.expanduser("~")}
    found = {
        "<cwd>": str(cwd),
        "<scratch>": str(scratch),
        "<python>": sys.executable,
        "<tmp>": env.get("TMPDIR"),
        "<install>": str(Path(executable).parent.parent) if executable else None,
        **homes,
    }
    named = {name: path for name, path in found.items() if path and len(Path(path).parts) > 1}
    # CLIs name their per-project folders after the path, with dashes.
    slugs = {f"{name[:-1]}-slug>": re.sub(r"[^A-Za-z0-9]", "-", named[name]) for name in homes if name in named}
    if "<home>" in named:  # Others turn only the separators into dashes.
        slugs["<home-dashed>"] = re.sub(r"[/\\:]", "-", named["<home>"])
    if len(Path(named.get("<home>", "")).parts) > 3:  # Some CLIs give paths relative to the root.
        named["<home-from-root>"] = named["<home>"].lstrip("/")
    return named | {name: slug for name, slug in slugs.items() if slug.count("-") > 1}


def read_transcript(path: str | os.PathLike[str]) -> tuple[str, list[list[Entry]]]:
    """The provider's name, and the entries of each process, in the order of their starts."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise InvalidOption(f"The transcript {path} cannot be read ({error}). Record it first.") from None
    entries = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                entries.append(json.loads(line))
            except ValueError as error:
                raise InvalidOption(f"{path}, line {number}: not JSON ({error}).") from None
    if not entries or not isinstance(entries[0], dict) or entries[0].get("format") != FORMAT:
        raise InvalidOption(f"{path} is not a hagicode transcript: its first line must name the format.")
    if entries[0].get("version") != VERSION:
        raise InvalidOption(f"{path} has format version {entries[0].get('version')!r}. Upgrade hagicode-testing.")
    processes: dict[object, list[Entry]] = {}
    for entry in entries[1:]:
        if not isinstance(entry, dict) or not isinstance(entry.get("process"), int) or "dir" not in entry:
            raise InvalidOption(f"{path} has an entry without `process` and `dir`: {str(entry)[:80]}")
        processes.setdefault(entry["process"], []).append(entry)
    return str(entries[0].get("provider")), list(processes.values())
