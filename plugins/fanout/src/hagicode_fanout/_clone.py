"""Does a job in a fresh clone, as a remote worker does."""

import functools
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import anyio

from hagicode import Event, HagicodeError, InvalidOption
from hagicode.plugin import masked
from hagicode.process import Containment
from hagicode_fanout._attempt import Attempt, unsaved
from hagicode_fanout._git import Checkout, Git, GitError
from hagicode_fanout._reports import Report, failed
from hagicode_fanout._tasks import Job

_SHORTEST_KEY = 16  # A shorter value may well be an ordinary word of the code.


async def run_in_clone(
    job: Job,
    on_progress: Callable[[str], None],
    *,
    on_event: Callable[[Event], None] | None = None,
    max_patch_bytes: int | None = None,
    secrets: Sequence[str] = (),
) -> tuple[Report, bytes]:
    """An `Executor` that works on this machine. Work that cannot be returned fails the job, and its clone is kept.

    `secrets` are masked in the report, and a patch that holds one is not returned.
    """
    attempt, patch = Attempt(job, on_progress, on_event), b""
    scratch = Path(tempfile.mkdtemp(prefix="hagicode-clone-")).resolve()
    cleaner = Containment(scratch=scratch)  # Removes the folder if this process is killed.
    try:
        on_progress("cloning")
        checkout = await _clone(job, scratch / "repository")
        await attempt.run(checkout)
        if attempt.tree and attempt.report.changes.files:
            try:
                patch = await _patch(checkout, attempt.tree, scratch / "change.patch", max_patch_bytes, secrets)
            except HagicodeError as error:
                attempt.report = unsaved(attempt.report, error, checkout.folder)
    except HagicodeError as error:
        attempt.report = failed(attempt.report, error)
    finally:
        with anyio.CancelScope(shield=True):
            if attempt.report.error_kind != "unsaved":
                await anyio.to_thread.run_sync(functools.partial(shutil.rmtree, scratch, ignore_errors=True))
            await cleaner.end(grace=0)
    report = attempt.report
    attempt.note(
        text=masked(report.text, secrets),
        error=report.error and masked(report.error, secrets),
        check_output=masked(report.check_output, secrets),
        warnings=tuple(masked(warning, secrets) for warning in report.warnings),
    )
    return attempt.report, patch


async def _clone(job: Job, folder: Path) -> Checkout:
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", job.commit):
        raise InvalidOption(f"{job.commit[:80]!r} is not a full commit id. `git rev-parse HEAD` gives one.")
    folder.mkdir()
    git = Git(folder)
    await git("init", "--quiet", "--template=", f"--object-format={'sha1' if len(job.commit) == 40 else 'sha256'}")
    try:
        await git("fetch", "--quiet", "--no-tags", "--update-shallow", "--", job.repository, job.commit)
    except GitError as error:
        remedy = "Push the commit, or name a repository that the worker can reach"
        raise GitError(f"{job.commit[:12]} could not be fetched from {job.repository}. {remedy}. {error}") from None
    await git("checkout", "--quiet", "-b", "hagicode", job.commit)
    return Checkout(folder, folder / ".git", job.commit)


async def _patch(checkout: Checkout, tree: str, file: Path, limit: int | None, secrets: Sequence[str]) -> bytes:
    await checkout.git("diff-tree", "-p", "-M", "--binary", f"--output={file}", checkout.base, tree)
    if limit is not None and (size := file.stat().st_size) > limit:
        raise HagicodeError(f"The patch has {size:,} bytes, and the limit is {limit:,}.")
    patch = file.read_bytes()
    if any(len(secret) >= _SHORTEST_KEY and os.fsencode(secret) in patch for secret in secrets):
        raise HagicodeError("The patch holds a key of this worker, so it stays here.")
    return patch
