"""The user's repository. It gains branches and objects; its working tree and index are never written."""

import contextlib
import itertools
import os
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Self

import anyio
import attrs
import filelock

from hagicode import HagicodeError, InvalidOption
from hagicode.process import Containment
from hagicode_fanout._git import Git, GitError
from hagicode_fanout._tasks import Task

BRANCH_PREFIX = "hagicode/"
_LOCK_SECONDS = 60


def slug(text: str) -> str:
    """`text` as one part of a branch's or a file's name."""
    return re.sub(r"[^\w-]+", "-", text)[:60].strip("-") or "task"


def branch_stem(batch: str, task: Task) -> str:
    return f"{BRANCH_PREFIX}{slug(batch)}/{slug(task.id or '')}"


@attrs.frozen
class Repository:
    """`folder` is the caller's place inside it."""

    git: Git
    common_dir: Path
    folder: str
    commit: str
    _queue: anyio.Lock = attrs.field(factory=anyio.Lock, init=False)

    @classmethod
    async def open(cls, cwd: str | os.PathLike[str] | None, base: str) -> Self:
        git = Git(Path(cwd or ".").expanduser().resolve())
        try:
            places = await git(
                "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--show-prefix"
            )
        except GitError as error:
            raise InvalidOption(f"{git.folder} must be in a Git repository's working tree. {error}") from None
        try:
            commit = await git("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
        except GitError:
            raise InvalidOption(f"{base!r} is no commit in {git.folder}. Commit first, or name another base.") from None
        top, common_dir, folder = places.split("\n")
        return cls(Git(Path(top)), Path(common_dir), folder, commit)

    async def source(self) -> str:
        """Where others can clone the commit from: `origin` if it was pushed there, or else this folder."""
        if await self.git("for-each-ref", "--count=1", "--contains", self.commit, "refs/remotes/origin"):
            url = await self.git("remote", "get-url", "origin")
            is_local = ":" not in url
            return str(self.git.folder / url) if is_local else re.sub(r"^(https?://)[^/]*@", r"\1", url)
        return str(self.git.folder)

    @contextlib.asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Among all runs: git's list of worktrees is not safe to change twice at once, nor is picking a free name."""
        async with self._queue:
            (folder := self.common_dir / "hagicode").mkdir(exist_ok=True)
            lock, deadline = filelock.FileLock(folder / "lock", blocking=False), time.monotonic() + _LOCK_SECONDS
            while not lock.is_locked:
                try:
                    lock.acquire()
                except filelock.Timeout:
                    if time.monotonic() > deadline:
                        raise HagicodeError(f"Another run holds {lock.lock_file}. Is it suspended?") from None
                    await anyio.sleep(0.01)
            try:
                yield
            finally:
                lock.release()

    async def new_branch(self, stem: str, commit: str) -> str:
        """Never moves a branch that exists: it may hold an earlier attempt, or the user's own commits."""
        async with self.locked():
            taken = (await self.git("for-each-ref", "--format=%(refname)", f"refs/heads/{stem}*")).split("\n")
            names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
            name = next(name for name in names if f"refs/heads/{name}" not in taken)
            with contextlib.suppress(OSError):
                (self.common_dir / f"refs/heads/{name}.lock").unlink()  # From a git that was killed with its run.
            await self.git("update-ref", f"refs/heads/{name}", commit, "")
        return name

    async def tip(self, branch: str | None) -> str | None:
        """`None` if the branch is gone."""
        return (branch and await self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")) or None

    async def commit_work(self, task: Task, tree: str, base: str) -> str:
        subject = " ".join(task.prompt[:500].split())[:72]
        body = "" if subject == task.prompt.strip() else f"\n{task.prompt.strip()}\n"
        return await self.git.commit(tree, base, f"{task.provider} via hagicode", f"{subject}\n{body}")

    async def commit_patch(self, task: Task, patch: bytes, base: str) -> str:
        scratch = tempfile.mkdtemp(prefix="hagicode-index-")
        cleaner = Containment(scratch=scratch)  # Removes the folder if this process is killed.
        try:
            git = self.git.with_env(GIT_INDEX_FILE=os.path.join(scratch, "index"))
            await git("read-tree", base)
            await git("apply", "--cached", "--whitespace=nowarn", input=patch)
            return await self.commit_work(task, await git("write-tree"), base)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            await cleaner.end(grace=0)
