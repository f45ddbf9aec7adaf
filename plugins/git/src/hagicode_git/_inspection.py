"""Puts a repository's state together, for one or for all under a folder."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hagicode import InvalidOption
from hagicode.process import find_executable
from hagicode_git._control import Control
from hagicode_git._discovery import DEFAULT_DEPTH, DEFAULT_SKIP, absolute, find_repositories
from hagicode_git._git import Git
from hagicode_git._masking import masked
from hagicode_git._state import BrokenRepository, Repository
from hagicode_git._status import with_status

DEFAULT_TIMEOUT = 60.0


def inspect_repository(
    path: str | os.PathLike[str] = ".", *, use_git: bool = True, timeout: float = DEFAULT_TIMEOUT
) -> Repository:
    """The state of the repository whose top folder is `path`. `timeout` is in seconds, for each git command."""
    return _inspect(absolute(path), _find_git(use_git, timeout))


def scan(
    root: str | os.PathLike[str] = ".",
    *,
    depth: int = DEFAULT_DEPTH,
    skip: Collection[str] = DEFAULT_SKIP,
    follow_links: bool = False,
    on_unreadable: Callable[[OSError], object] | None = None,
    use_git: bool = True,
    timeout: float = DEFAULT_TIMEOUT,
) -> Iterator[Repository]:
    """Inspects what `find_repositories` finds, several at a time, in order of path. A broken one has an `error`."""
    paths = find_repositories(root, depth=depth, skip=skip, follow_links=follow_links, on_unreadable=on_unreadable)
    return _inspect_all(paths, _find_git(use_git, timeout))


def _find_git(use_git: bool, timeout: float) -> Git | None:
    if not timeout > 0:
        raise InvalidOption(f"timeout must be more than 0 seconds, not {timeout}.")
    executable = find_executable("git") if use_git else None
    return Git(executable, timeout) if executable else None


def _inspect_all(paths: Sequence[Path], git: Git | None) -> Iterator[Repository]:
    def attempt(path: Path) -> Repository:
        try:
            return _inspect(path, git)
        except BrokenRepository as error:
            return Repository(path=path, error=error.reason)

    pool = ThreadPoolExecutor()
    try:
        yield from pool.map(attempt, paths)
    finally:
        pool.shutdown(cancel_futures=True)


def _inspect(path: Path, git: Git | None) -> Repository:
    try:
        control = Control.open(path)
        repository = control.read()
        if control.has_reftable and git is None:
            raise ValueError("its refs are in a reftable; install git to read it")
        if repository.kind == "bare":
            return repository
        if git:
            return with_status(repository, control, git)
        from hagicode_git._approximation import with_approximate_status  # noqa: PLC0415 - slow, and seldom needed.

        return with_approximate_status(repository, control)
    except Exception as error:  # dulwich meets damaged files with exceptions of many unrelated types.
        reason = str(error) if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: {error}"
        # The cause is dropped because it may quote a line of the config, credentials and all.
        raise BrokenRepository(path, masked(reason) or type(error).__name__) from None
