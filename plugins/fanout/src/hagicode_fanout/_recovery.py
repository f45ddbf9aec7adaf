"""Finishes with the worktrees of runs that were killed."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import anyio
import filelock

from hagicode import HagicodeError
from hagicode_fanout._checkout import Checkout, erase
from hagicode_fanout._environment import SCRATCH_PREFIX
from hagicode_fanout._leases import Lease, unregister
from hagicode_fanout._repository import BRANCH_PREFIX, Repository

log = logging.getLogger("hagicode")


async def tidy_abandoned(repository: Repository) -> None:
    """Unsaved work goes to a new branch. No branch is moved."""
    with anyio.CancelScope(shield=True):
        for lease in await Lease.abandoned(repository):
            with _left_on_failure(lease.checkout.folder):
                if lease.marker.exists() and lease.checkout.folder.exists():
                    await _rescue(repository, lease.checkout, lease.stem)
                await lease.remove()
            lease.lock.release()
        for pointer in list(repository.common_dir.glob("worktrees/*/gitdir")):
            with _left_on_failure(pointer.parent), contextlib.suppress(FileNotFoundError, filelock.Timeout):
                await _tidy_unrecorded(repository, pointer)


@contextlib.contextmanager
def _left_on_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except (HagicodeError, OSError) as error:
        log.warning("The worktree %s of a killed run is left as it is. %s", folder, error)


async def _rescue(repository: Repository, checkout: Checkout, stem: str) -> None:
    tree, changes = await checkout.snapshot()
    saved = await repository.git("for-each-ref", "--format=%(tree) %(parent)", f"refs/heads/{stem}*")
    if changes.files and f"{tree} {checkout.base}" not in saved.split("\n"):
        commit = await repository.git.commit(tree, checkout.base, "hagicode", "Unfinished work\n")
        log.warning("The unfinished work of a killed run is on %s.", await repository.new_branch(stem, commit))


async def _tidy_unrecorded(repository: Repository, pointer: Path) -> None:
    """Version 0.1 kept no record: its worktree is on the task's branch, and has a lock beside it."""
    folder, git_dir = Path(os.fsdecode(pointer.read_bytes().strip())).parent, pointer.parent
    if not (folder.parent.name.startswith(SCRATCH_PREFIX) and os.path.exists(f"{folder}.lock")):
        return
    branch = os.fsdecode((git_dir / "HEAD").read_bytes().strip()).removeprefix("ref: refs/heads/")
    if not branch.startswith(BRANCH_PREFIX):
        return
    with filelock.FileLock(f"{folder}.lock", blocking=False):
        if folder.exists() and (git_dir / "index").exists():
            checkout = Checkout(folder, git_dir, await repository.git("rev-parse", "--verify", f"refs/heads/{branch}"))
            tree, _ = await checkout.snapshot()
            # Nothing but missing files is what a clean-up that was cut short looks like.
            if await checkout.git("diff-tree", "-r", "--name-only", "--diff-filter=d", checkout.base, tree):
                await _rescue(repository, checkout, branch)
        await erase(folder)
        await unregister(repository, git_dir)
    await erase(folder.parent)
