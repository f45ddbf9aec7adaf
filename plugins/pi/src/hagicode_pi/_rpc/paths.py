"""Which file Pi opens for a path as the model spelled it."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from hagicode.plugin import as_str

_WIDE_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_NO_FILE_NAME = re.compile("[\0\ud800-\udfff]")
_PLAIN_FILE_URL = re.compile(r"file://(?:localhost)?(/[^?#\\\x00-\x1f]*)(?<! )")
# For a fork that does not say how it reads them, the text of these spellings leaves open which file is meant.
_REWRITTEN_PATH = re.compile(r"^[@~\[\"']|[^\S ]|[\0:]")


def files_named(spelling: str, cwd: str, home: str, *, is_read: bool = False) -> tuple[str, ...]:
    """The file, or both where two versions differ. Nothing if it is in doubt."""
    path = _WIDE_SPACES.sub(" ", spelling).removeprefix("@")
    if path == "~" or path.startswith("~/"):
        path = home + path[1:]
    elif path.startswith("file://"):
        path = _path_in_url(path, cwd)
    is_rewritten_on_windows = os.name == "nt" and path.startswith(("/", "~"))
    if not path or not os.path.isabs(cwd) or _NO_FILE_NAME.search(cwd + path) or is_rewritten_on_windows:
        return ()
    files = _both_readings(path, cwd)
    return tuple(next(filter(os.path.exists, _look_alikes(file)), file) for file in files) if is_read else files


def certain_paths(paths: list[Any], cwd: str) -> tuple[str, ...]:
    """The files that any fork may open for `paths`, or nothing if one of them is in doubt."""
    spellings = [os.path.splitdrive(as_str(path))[1] for path in paths]
    if not os.path.isabs(cwd) or not all(spellings) or any(map(_REWRITTEN_PATH.search, spellings)):
        return ()
    return tuple(file for path in paths for file in _both_readings(path, cwd))


def _both_readings(path: str, cwd: str) -> tuple[str, ...]:
    """Node drops ".." before links. OMP and Pi 0.73.1 open an absolute path as it stands, so ".." follows a link."""
    file = os.path.normpath(os.path.join(cwd, path))
    return (file, path) if os.path.isabs(path) and ".." in PurePath(path).parts else (file,)


def _path_in_url(url: str, cwd: str) -> str:
    """Pi 0.73.1 knows no file URLs: to it, one leads into a folder named `file:`."""
    found = _PLAIN_FILE_URL.fullmatch(url)
    path = unquote(found[1]) if found else ""
    return "" if ".." in path.split("/") or os.path.lexists(os.path.join(cwd, "file:")) else path


def _look_alikes(file: str) -> Iterator[str]:
    """In place of a missing file, Pi reads one whose name macOS would have spelled so."""
    yield file
    yield re.sub(r" (?=[AP]M\.)", "\u202f", file, flags=re.IGNORECASE)
    yield (decomposed := unicodedata.normalize("NFD", file))
    yield from (name.replace("'", "\u2019") for name in (file, decomposed))
