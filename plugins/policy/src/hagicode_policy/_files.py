"""The files that a call touches, as they are on the disk."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import Literal

import attrs

from hagicode_policy._patterns.paths import Places
from hagicode_policy._patterns.stars import Fit

MOST_ENTRIES = 100_000
_LONGEST_PATH = 4096
# The first would mean this process, and not the one that opens it.
_UNCLEAR = re.compile(r"^/+proc/|^~[^/]|[\x00\x03\ud800-\udfff]")


@attrs.frozen
class File:
    """`written` is absolute and normal. `targets` are where it may lead; with none, it could be any file.

    `holds` says which files under a folder are touched too. With `None`, only their names are seen.
    """

    action: Literal["read", "edit"]
    written: str = ""
    targets: tuple[str, ...] = ()
    holds: Callable[[str], bool] | None = None


def everything(path: str) -> bool:
    return True


def locate(
    action: Literal["read", "edit"], path: str, cwd: str | None, places: Places, holds: Callable[[str], bool] | None
) -> File:
    if not path or len(path) > _LONGEST_PATH or _UNCLEAR.search(path) or (cwd is None and not os.path.isabs(path)):
        return File(action)
    forms = [os.path.join(cwd or os.sep, path)]
    if path.startswith("~"):  # Not every tool expands it.
        forms = [places.home + path[1:], *forms[: os.path.lexists(os.path.join(cwd or os.sep, "~"))]]
    # Some tools drop `link/..` before they open a path, and the system does not.
    forms += [normal for form in forms if (normal := os.path.normpath(form)) != form and ".." in form]
    written = os.sep + os.path.normpath(forms[0]).lstrip(os.sep) if os.sep == "/" else os.path.normpath(forms[0])
    if _UNCLEAR.search(written):
        return File(action)
    return File(action, written, tuple(dict.fromkeys(map(os.path.realpath, forms))), holds)


def search(file: File, catches: Callable[[str, bool], bool]) -> tuple[Fit, str | None]:
    """Whether it is a file that `catches`, or a folder that holds one; and in that case, which."""
    is_folder = any(map(os.path.isdir, file.targets))
    if any(catches(form, is_folder) for form in {file.written, *file.targets}):
        return Fit.YES, None
    if not is_folder or file.holds is None:
        return Fit.NO, None
    for target in file.targets:
        for count, entry in enumerate(_entries(target)):
            if count >= MOST_ENTRIES:
                return Fit.MAYBE, None
            forms = [entry.path]
            if file.written != target:
                forms.append(file.written + entry.path[len(target) :])
            is_caught = any(catches(form, False) for form in forms)
            if not is_caught and entry.is_symlink():
                is_caught = catches(real := os.path.realpath(entry.path), os.path.isdir(real))
            if is_caught and file.holds(entry.path):
                return Fit.YES, entry.path
    return Fit.NO, None


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """Files and links, the shallow ones first."""
    folders = [folder]
    for current in folders:
        with contextlib.suppress(OSError), os.scandir(current) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry
                elif len(folders) < MOST_ENTRIES:
                    folders.append(entry.path)
