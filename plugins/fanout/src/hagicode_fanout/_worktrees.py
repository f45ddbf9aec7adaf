"""Does a task on this machine, in a worktree that lasts only as long as the task."""

import contextlib
import logging
from collections.abc import AsyncIterator, Callable

import anyio

from hagicode import HagicodeError
from hagicode_fanout._attempt import Attempt, unsaved
from hagicode_fanout._checkout import changes_between
from hagicode_fanout._leases import Lease
from hagicode_fanout._origin import Origin
from hagicode_fanout._repository import Repository

log = logging.getLogger("hagicode")


@contextlib.asynccontextmanager
async def _worktree(repository: Repository, origin: Origin, commit: str, stem: str) -> AsyncIterator[Lease]:
    lease = await Lease.take(repository, origin.temporary_folder(), commit, stem)
    try:
        await lease.check_out()
        yield lease
    finally:
        with anyio.CancelScope(shield=True):
            try:
                if lease.marker.exists():
                    lease.forget()
                else:
                    await lease.remove()
            except (HagicodeError, OSError) as error:
                log.warning("The worktree %s is left for the next run to remove. %s", lease.checkout.folder, error)
            lease.lock.release()


async def run_in_worktree(
    repository: Repository, origin: Origin, stem: str, attempt: Attempt, on_saved: Callable[[], None]
) -> None:
    """Also when cancelled, the work so far goes to a branch and the worktree is removed."""
    async with _worktree(repository, origin, attempt.job.commit, stem) as lease:
        await attempt.prepare(lease.checkout, origin)
        lease.marker.touch()
        try:
            await attempt.work(lease.checkout)
        finally:
            with anyio.CancelScope(shield=True):
                await _save(attempt, lease)
        if attempt.turn_completed:
            on_saved()
            await attempt.judge()
            on_saved()


async def _save(attempt: Attempt, lease: Lease) -> None:
    if attempt.tree is None:
        return
    repository, commit = lease.repository, attempt.job.commit
    try:
        if attempt.report.changes.files:
            commit = await repository.commit_work(attempt.job.task, attempt.tree, commit)
        if attempt.report.changes.files or attempt.turn_completed:
            attempt.note(branch=await repository.new_branch(lease.stem, commit))
    except (HagicodeError, OSError) as error:
        attempt.report, attempt.turn_completed = unsaved(attempt.report, error, lease.checkout.folder), False
    else:
        lease.marker.unlink()


async def check_again(repository: Repository, origin: Origin, tip: str, attempt: Attempt) -> None:
    """Judges a stored branch as it is now, since that is what the user would merge."""
    attempt.note(changes=await changes_between(repository.git, attempt.report.base or attempt.job.commit, tip))
    async with _worktree(repository, origin, tip, "") as lease:
        await attempt.prepare(lease.checkout, origin)
        await attempt.judge()
