"""A path that a call names, and where it leads on the disk."""

import os
import re
from typing import Literal

import attrs

from hagicode_policy._patterns.paths import Places

_LONGEST_PATH = 4096
# The first would mean this process, and not the one that opens it.
_UNCLEAR = re.compile(r"^/+proc/|^~[^/]|[\x00\x03\ud800-\udfff]")
if os.name == "nt":  # A stream's name, or a device path, can stand for any file.
    _UNCLEAR = re.compile(rf"{_UNCLEAR.pattern}|..:|^[\\/]{{2}}[?.][\\/]".replace("^~[^/]", r"^~[^/\\]"))

Access = Literal["read", "edit"]


@attrs.frozen
class File:
    """`written` is absolute and normal. `targets` are where it may lead; with none, it could be any file.

    If it `is_deep`, all files under it are touched too, and not just named: all that `repository` tracks, if given.
    """

    action: Access
    written: str = ""
    targets: tuple[str, ...] = ()
    is_deep: bool = False
    repository: str | None = None


def locate(action: Access, path: str, cwd: str | None, places: Places, *, is_deep: bool = False) -> File:
    """A `cwd` of `None` is any folder."""
    if not path or len(path) > _LONGEST_PATH or _UNCLEAR.search(path) or (cwd is None and not os.path.isabs(path)):
        return File(action)
    forms = [os.path.join(cwd or os.sep, path)]
    if path.startswith("~"):  # Not every tool expands it.
        forms = [places.home + path[1:], *forms[: os.path.lexists(os.path.join(cwd or os.sep, "~"))]]
    # Some tools drop `link/..` before they open a path, and the system does not.
    forms += [os.path.normpath(form) for form in forms if ".." in form]
    written = re.sub("^//", "/", os.path.normpath(forms[0]))
    if _UNCLEAR.search(written):
        return File(action)
    return File(action, written, tuple(dict.fromkeys(map(os.path.realpath, forms))), is_deep)
