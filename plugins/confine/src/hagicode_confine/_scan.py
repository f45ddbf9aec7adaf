"""Finds the files that run code later, at any depth."""

import os
from collections.abc import Iterable

import attrs

# Installers delete and refill these, which a mount point in them would break. Their code is run anyway.
_DEPENDENCIES = frozenset({"node_modules", "site-packages", "__pycache__"})


@attrs.define
class Findings:
    """`closed` folders cannot be listed, so they may hold anything. `special` files are sockets and the like."""

    guarded: list[str] = attrs.Factory(list)
    closed: list[str] = attrs.Factory(list)
    special: list[str] = attrs.Factory(list)


def scan(root: str, names: Iterable[str], skipped: Iterable[str] = ()) -> Findings:
    endings: dict[str, list[str]] = {}
    for name in map(str.lower, names):
        endings.setdefault(name.rpartition("/")[2], []).append(f"/{name}")
    starts = {name.lower().partition("/")[0] for name in names if "/" in name}
    notable = {*endings, *starts, *_DEPENDENCIES, "head"}
    found, folders, left_out = Findings(), [root], set(skipped)
    while folders:
        if (folder := folders.pop()) in left_out:
            continue
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if (name := entry.name.lower()) in notable:
                        if entry.path[len(root) :].lower().endswith(tuple(endings.get(name, ()))):
                            found.guarded.append(entry.path)
                            continue
                        if name in starts and entry.is_symlink():
                            found.guarded.append(entry.path)
                        elif entry.name == "HEAD" and _is_repository(folder):
                            found.guarded += [entry.path, *_settings_of_bare(folder)]
                        elif name in _DEPENDENCIES:
                            continue
                    if entry.is_file(follow_symlinks=False):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif not entry.is_symlink():
                        found.special.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            found.closed.append(folder)
    return found


def _is_repository(folder: str) -> bool:
    """Git takes such a folder for one, whatever its name."""
    return os.path.lexists(f"{folder}/commondir") or all(
        os.path.isdir(f"{folder}/{part}") for part in ("objects", "refs")
    )


def _settings_of_bare(folder: str) -> list[str]:
    return [path for part in ("config", "hooks", "commondir") if os.path.lexists(path := f"{folder}/{part}")]
