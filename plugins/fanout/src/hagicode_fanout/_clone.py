"""Does a job in a fresh clone, as a remote worker does."""

import contextlib
import os
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

import anyio

from hagicode import Event, HagicodeError, InvalidOption
from hagicode.plugin import masked
from hagicode.process import Containment
from hagicode_fanout._attempt import Attempt, unsaved
from hagicode_fanout._checkout import Checkout, erase
from hagicode_fanout._git import Git, GitError
from hagicode_fanout._origin import Origin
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
    may_fetch: Callable[[str], bool] | None = None,
) -> tuple[Report, bytes]:
    """An `Executor` that works on this machine. Work that cannot be returned fails the job, and its clone is kept.

    `secrets` are masked in the report, and a patch that holds one is not returned. A submodule is fetched only
    from a URL or folder that `may_fetch` accepts.
    """
    attempt, patch = Attempt(job, on_progress, on_event), b""
    try:
        origin = await Origin.at(Path(job.repository))
        async with _scratch(origin, attempt) as scratch:
            on_progress("cloning")
            checkout = await _clone(job, scratch / "repository")
            await attempt.prepare(checkout, origin, may_fetch)
            await attempt.work(checkout)
            if attempt.turn_completed:
                await attempt.judge()
            if attempt.tree and attempt.report.changes.files:
                try:
                    patch = await _patch(checkout, attempt.tree, scratch / "change.patch", max_patch_bytes, secrets)
                except (HagicodeError, OSError) as error:
                    attempt.report = unsaved(attempt.report, error, checkout.folder)
    except (HagicodeError, OSError) as error:
        attempt.report = failed(attempt.report, error)
    report = attempt.report
    attempt.note(
        text=masked(report.text, secrets),
        error=report.error and masked(report.error, secrets),
        check_output=masked(report.check_output, secrets),
        warnings=tuple(masked(warning, secrets) for warning in report.warnings),
    )
    return attempt.report, patch


@contextlib.asynccontextmanager
async def _scratch(origin: Origin, attempt: Attempt) -> AsyncIterator[Path]:
    scratch = Path(tempfile.mkdtemp(prefix="hagicode-clone-", dir=origin.temporary_folder()))
    cleaner = Containment(scratch=scratch)  # Removes the folder if this process is killed.
    try:
        yield scratch
    finally:
        with anyio.CancelScope(shield=True):
            if attempt.report.error_kind != "unsaved":
                with contextlib.suppress(OSError):
                    await erase(scratch)
            await cleaner.end(grace=0)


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
    await git("config", "--", "remote.origin.url", job.repository)  # A submodule's URL may be relative to it.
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
