"""Our entry points among the installed distributions."""

import functools
import importlib
import os
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from typing import NamedTuple

_PREFIX = "hagicode."
_ABSENT = (FileNotFoundError, NotADirectoryError, PermissionError)  # Any other failure must not be cached as "none".


class EntryPoint(NamedTuple):
    group: str
    name: str
    value: str

    def load(self) -> object:
        module, _, attributes = self.value.partition("[")[0].partition(":")
        found: object = importlib.import_module(module.strip())
        for attribute in filter(None, attributes.strip().split(".")):
            found = getattr(found, attribute)
        return found


def find_entry_points(group: str) -> list[EntryPoint]:
    """Those of a group `hagicode.*`, in the order of `sys.path`. Each has `name`, `value` and `load()`."""
    return list(_scan(tuple(sys.path)).get(group, ()))


def entry_points(group: str) -> dict[str, EntryPoint]:
    """By lower-case name. Of two with one name, the earlier on `sys.path` counts."""
    named: dict[str, EntryPoint] = {}
    for point in find_entry_points(group):
        named.setdefault(point.name.lower(), point)
    return named


@functools.lru_cache(maxsize=1)
def _scan(path: tuple[str, ...]) -> dict[str, list[EntryPoint]]:
    # importlib.metadata would add a fifth to our import time, so it is left to archives and frozen programs.
    finders = [finder for finder in sys.meta_path if hasattr(finder, "find_distributions")]
    is_plain = finders == [PathFinder] and not any(os.path.isfile(entry) or entry.endswith(".egg") for entry in path)
    groups: dict[str, list[EntryPoint]] = {}
    for point in (point for entry in path for point in _in_folder(entry)) if is_plain else _from_any_finder():
        groups.setdefault(point.group, []).append(point)
    return groups


def _from_any_finder() -> Iterator[EntryPoint]:
    from importlib import metadata  # noqa: PLC0415

    for distribution in metadata.distributions():
        yield from _parsed(distribution.read_text("entry_points.txt") or "")


def _in_folder(folder: str) -> Iterator[EntryPoint]:
    try:
        names = os.listdir(folder or ".")
    except _ABSENT:
        return
    for name in names:
        if name.lower().endswith((".dist-info", ".egg-info")):
            try:
                with open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                    text = file.read().decode(errors="replace")
            except _ABSENT:
                continue
            yield from _parsed(text)


def _parsed(text: str) -> Iterator[EntryPoint]:
    group = ""
    for line in map(str.strip, text.removeprefix("\ufeff").splitlines() if _PREFIX in text else ()):
        if line.startswith("["):
            group = line.strip("[]")
        elif group.startswith(_PREFIX) and "=" in line and not line.startswith(("#", ";")):
            name, _, value = line.partition("=")
            yield EntryPoint(group, name.strip(), value.strip())
