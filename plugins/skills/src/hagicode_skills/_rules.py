"""What a skill may contain. Downloads check early to save the work; the installer checks again, whatever the client."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import PurePosixPath

from hagicode_skills._errors import InvalidSkill

MAX_BYTES = 50 * 2**20
MAX_FILES = 1000

_LONGEST_PATH = 512
# Windows reads `\` and `:` as structure, drops a last dot or space, and takes some names for devices.
_UNSAFE_PART = re.compile(
    r".*[\\:\x00-\x1f\x7f\ud800-\udfff].*|.*[. ]|\.git|git~\d|(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?",
    re.IGNORECASE | re.DOTALL,
)


def refused(reason: str) -> InvalidSkill:
    return InvalidSkill(f"The skill was refused: {reason}. Nothing was installed; tell its publisher.")


def too_large() -> InvalidSkill:
    return refused(f"it is larger than {MAX_BYTES // 2**20} MiB")


def not_a_file(path: str) -> InvalidSkill:
    return refused(f"{path!r} is a link, or something else that is not a plain file")


def check_totals(files: int, size: int) -> None:
    if files > MAX_FILES:
        raise refused(f"it has more than {MAX_FILES} files")
    if size > MAX_BYTES:
        raise too_large()


def safe_path(text: str) -> PurePosixPath:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts:
        raise refused(f"the path {text[:100]!r} leaves its folder")
    if not path.parts or len(text) > _LONGEST_PATH or any(map(_UNSAFE_PART.fullmatch, path.parts)):
        raise refused(f"the path {text[:100]!r} is not safe on every system")
    return path


def check_paths(paths: Iterable[str]) -> None:
    """Also refuses two paths that some file systems would take for one."""
    files: set[PurePosixPath] = set()
    folders: set[PurePosixPath] = set()
    for text in paths:
        path = PurePosixPath(unicodedata.normalize("NFC", str(safe_path(text))).casefold())
        if path in files or path in folders or not files.isdisjoint(path.parents):
            raise refused(f"the path {text!r} clashes with another")
        files.add(path)
        folders.update(path.parents)
