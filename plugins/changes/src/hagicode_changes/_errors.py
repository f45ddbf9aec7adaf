"""Why changes cannot be taken, or put back."""

import json
import os
from collections.abc import Sequence

from hagicode import HagicodeError


class UndoConflict(HagicodeError):
    """The files `paths` have changed since the turn. Nothing was touched."""

    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(paths)
        self.paths = tuple(paths)

    def __str__(self) -> str:
        return f"Nothing was undone, because these have changed since: {listed(self.paths)}."


class UndoUnavailable(HagicodeError):
    """The earlier state was never kept, or is kept no longer. Nothing was touched."""


class Untrackable(Exception):
    """Its message completes "The changes of this turn are not known:"."""


def listed(paths: Sequence[str | bytes], most: int = 50) -> str:
    """Quoted, so that a name cannot pass for a sentence or steer a terminal."""
    names = [json.dumps(name, ensure_ascii=not name.isprintable()) for name in map(os.fsdecode, paths[:most])]
    return ", ".join(names) + (f" and {len(paths) - most:,} more" if len(paths) > most else "")


def cause(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return (
        f"{error.strerror} ({listed([error.filename])})" if isinstance(error.filename, str | bytes) else error.strerror
    )
