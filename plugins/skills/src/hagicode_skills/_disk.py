"""Puts a folder in place, or takes it away, all at once."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from hagicode_skills._errors import AlreadyInstalled, SkillsError
from hagicode_skills._values import SkillFile


def require_vacant(target: Path) -> None:
    if os.path.lexists(target):
        raise AlreadyInstalled(f"{target} already exists. Use --force (force=True) to replace it.")


def place(target: Path, files: Iterable[SkillFile], *, replace: bool) -> None:
    with _staging(target) as staging:
        new, old = staging / "new", staging / "old"
        for file in files:
            path = new / file.path
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(
                path,
                os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0),
                0o777 if file.executable else 0o666,
            )
            with open(descriptor, "wb") as opened:
                opened.write(file.content)
        if not replace:
            require_vacant(target)
        try:
            with contextlib.suppress(FileNotFoundError):
                if replace:
                    target.rename(old)
            new.rename(target)
        except BaseException:
            if os.path.lexists(old):
                old.rename(target)
            raise


def discard(target: Path) -> None:
    """For a link, that is the link alone."""
    with _staging(target) as staging:
        target.rename(staging / "old")


@contextlib.contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """A hidden folder beside `target`, so that a rename does the job. On failure, the parents made for it go too."""
    made = [parent for parent in target.parents if not os.path.lexists(parent)]
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".hagicode-", dir=target.parent) as staging:
            yield Path(staging)
    except BaseException as error:
        for parent in made:
            with contextlib.suppress(OSError):
                parent.rmdir()
        if isinstance(error, OSError):
            raise SkillsError(f"Cannot change {target}: {error.strerror}. Check the folder and the disk.") from error
        raise
