"""Does a task on this machine, in a worktree that lasts only as long as the task."""

import functools
import logging
import shutil
import tempfile
from pathlib import Path

import anyio
import filelock

from hagicode import HagicodeError
from hagicode_fanout._attempt import Attempt, unsaved
from hagicode_fanout._git import Checkout, Git, GitError
from hagicode_fanout._repository import BRANCH_PREFIX, Repository

log = logging.getLogger("hagicode")

# Outside the repository: a CLI reads settings from the folders above it, and may refuse to write under .git.
_PREFIX = "hagicode-fanout-"


def _in_use(worktree: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(f"{worktree}.lock", blocking=False)


async def run_in_worktree(repository: Repository, batch: str, attempt: Attempt) -> None:
    """Also when cancelled, the work so far goes to the branch and the worktree is removed."""
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve() / repository.git.folder.name
    base, branch, may_hold_work = attempt.job.commit, None, False
    try:
        with _in_use(folder):
            try:
                with anyio.CancelScope(shield=True):
                    branch = await repository.new_branch(batch, attempt.job.task, base)
                    async with repository.lock:
                        await repository.git("worktree", "add", "--quiet", "--no-checkout", folder, branch)
                checkout = await _checkout(folder, base)
                await checkout.git("reset", "--quiet", "--hard")
                may_hold_work = True
                await attempt.run(checkout)
            finally:
                with anyio.CancelScope(shield=True):
                    if branch and (not may_hold_work or await _save(repository, attempt, branch, folder)):
                        may_hold_work = False
                        await _remove(repository, folder)
                        if attempt.report.branch is None:
                            await repository.git("update-ref", "-d", f"refs/heads/{branch}")
    finally:
        if may_hold_work:
            Path(_in_use(folder).lock_file).unlink(missing_ok=True)  # It is the user's now, and no run tidies it.
        else:
            shutil.rmtree(folder.parent, ignore_errors=True)


async def _checkout(folder: Path, base: str) -> Checkout:
    return Checkout(folder, Path(await Git(folder)("rev-parse", "--absolute-git-dir")), base)


async def _save(repository: Repository, attempt: Attempt, branch: str, folder: Path) -> bool:
    if attempt.tree is None:
        return False
    commit = attempt.job.commit
    try:
        if attempt.report.changes.files:
            commit = await repository.commit_work(attempt.job.task, attempt.tree, commit)
        await repository.git("update-ref", f"refs/heads/{branch}", commit)
    except GitError as error:
        attempt.report = unsaved(attempt.report, error, folder)
        return False
    if attempt.report.changes.files or attempt.report.status == "completed":
        attempt.note(branch=branch)
    return True


async def _remove(repository: Repository, folder: Path) -> None:
    # Git would refuse a worktree whose `.git` is gone, and hold the lock while it deletes.
    await anyio.to_thread.run_sync(functools.partial(shutil.rmtree, folder, ignore_errors=True))
    try:
        async with repository.lock:
            await repository.git("worktree", "remove", "--force", folder)
    except GitError as error:
        log.warning("The worktree %s could not be removed. %s", folder, error)


async def tidy_abandoned(repository: Repository) -> None:
    """Commits and removes the worktrees of runs that were killed."""
    for entry in (await repository.git("worktree", "list", "--porcelain")).split("\n\n"):
        facts = {name: value for name, _, value in (line.partition(" ") for line in entry.split("\n"))}
        folder, branch = Path(facts.get("worktree", "")), facts.get("branch", "")
        is_ours = folder.parent.name.startswith(_PREFIX) and branch.startswith(f"refs/heads/{BRANCH_PREFIX}")
        if not is_ours or not Path(_in_use(folder).lock_file).exists():
            continue
        try:
            with _in_use(folder), anyio.CancelScope(shield=True):
                checkout = await _checkout(folder, facts["HEAD"])
                was_filled = (checkout.git_dir / "index").exists()
                if was_filled and (work := await checkout.snapshot())[1].files:
                    commit = await repository.git.commit(work[0], checkout.base, "hagicode", "Unfinished work\n")
                    await repository.git("update-ref", branch, commit)
                await _remove(repository, folder)
            shutil.rmtree(folder.parent, ignore_errors=True)
        except filelock.Timeout:
            continue
        except (HagicodeError, OSError) as error:
            log.warning("The worktree %s of a killed run is left as it is. %s", folder, error)
