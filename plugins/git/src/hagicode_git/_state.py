"""What is known of a repository."""

from pathlib import Path
from typing import Literal

import attrs

from hagicode import HagicodeError

Kind = Literal["repository", "worktree", "submodule", "bare"]
Operation = Literal["merge", "rebase", "am", "cherry-pick", "revert", "bisect"]


class BrokenRepository(HagicodeError):
    """The folder is no repository, or one that cannot be read."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason.rstrip('.')}. Run `git status` there to learn more."


@attrs.frozen(kw_only=True)
class Remote:
    """The URLs are as configured, with their credentials masked."""

    name: str
    url: str
    push_url: str | None = None


@attrs.frozen(kw_only=True)
class Repository:
    """A repository at one moment. Changed files are relative to `path`. With an `error`, only `path` is known."""

    path: Path
    kind: Kind | None = None
    branch: str | None = None
    commit: str | None = None
    remotes: tuple[Remote, ...] = ()
    upstream: str | None = None
    ahead: int | None = None
    behind: int | None = None
    staged: tuple[str, ...] = ()
    unstaged: tuple[str, ...] = ()
    untracked: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    operation: Operation | None = None
    approximate: bool = False
    error: str | None = None

    @property
    def head(self) -> Literal["branch", "detached", "unborn"] | None:
        """An unborn HEAD names a branch that has no commit yet."""
        if self.error:
            return None
        return "detached" if self.branch is None else "unborn" if self.commit is None else "branch"

    @property
    def dirty(self) -> bool | None:
        """Whether anything is staged, unstaged, untracked or in conflict. `None` when that is unknown."""
        return None if self.error else bool(self.staged or self.unstaged or self.untracked or self.conflicts)
