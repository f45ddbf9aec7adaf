"""The user's own checkout, which the tools of this machine may be set up to run in place of a task's."""

import os
import tempfile
from pathlib import Path
from typing import Self

import attrs

from hagicode import InvalidOption
from hagicode_fanout._git import Git


@attrs.frozen
class Origin:
    """`roots` are its top folder, then the main worktree's. `untracked` lists files and whole folders of the first."""

    roots: tuple[Path, ...] = ()
    untracked: tuple[str, ...] = ()

    @classmethod
    async def at(cls, top: Path) -> Self:
        if not (top.is_absolute() and os.path.exists(top / ".git")):  # A URL, or a bare repository.
            return cls()
        git = Git(top := top.resolve())
        common_dir = Path(await git("rev-parse", "--path-format=absolute", "--git-common-dir"))
        roots = dict.fromkeys([top, common_dir.parent if common_dir.name == ".git" else top])
        names = (await git("ls-files", "-z", "--others", "--directory")).split("\0")
        return cls(tuple(roots), tuple(name.rstrip("/") for name in names if name and "__pycache__" not in name))

    def relative(self, path: str | Path) -> Path | None:
        """The place of `path` in the checkout, with links followed."""
        real = Path(os.path.realpath(path))
        return next((real.relative_to(root) for root in self.roots if real.is_relative_to(root)), None)

    def is_tracked(self, relative: Path) -> bool:
        return not any(part.as_posix() in self.untracked for part in (relative, *relative.parents))

    def temporary_folder(self) -> Path:
        """Outside the checkout: Git, Node and the CLIs all search the folders above the one that they work in."""
        for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
            if self.relative(folder) is None and os.access(folder, os.W_OK):
                return Path(folder).resolve()
        raise InvalidOption(f"The temporary folder is inside {self.roots[0]}. Set TMPDIR to one outside it.")
