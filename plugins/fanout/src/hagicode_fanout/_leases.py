"""A worktree, and the record in the repository's Git folder that lets another run finish with it after a kill.

Each step leaves a state that the next run can read:

| Files in `.git/hagicode/worktrees` | Meaning |
|---|---|
| `ID.lock` | Its run is alive for as long as this is locked. |
| and `ID.json` | The worktree may exist, whole or in part. It holds nothing of worth. |
| and `ID.work` | The worktree is whole, and may hold work that is on no branch. |
"""

import contextlib
import json
import shutil
import uuid
from pathlib import Path
from typing import Self

import attrs
import filelock

from hagicode_fanout._checkout import Checkout, erase
from hagicode_fanout._environment import SCRATCH_PREFIX
from hagicode_fanout._repository import Repository

_FORMAT_VERSION = 1


def _records(repository: Repository) -> Path:
    return repository.common_dir / "hagicode/worktrees"


@attrs.frozen
class Lease:
    """`stem` is the name that the work's branch should get."""

    repository: Repository
    record: Path
    lock: filelock.BaseFileLock
    checkout: Checkout
    stem: str

    @classmethod
    async def take(cls, repository: Repository, temporary: Path, base: str, stem: str) -> Self:
        id = uuid.uuid4().hex[:12]
        folder = temporary / f"{SCRATCH_PREFIX}{id}" / repository.git.folder.name
        checkout = Checkout(folder, repository.common_dir / "worktrees" / f"hagicode-{id}", base)
        record = _records(repository) / f"{id}.json"
        async with repository.locked():  # Or another run could find the lock's file before it is locked.
            record.parent.mkdir(exist_ok=True)
            (lock := _lock_of(record)).acquire()
        return cls(repository, record, lock, checkout, stem)

    @classmethod
    async def abandoned(cls, repository: Repository) -> list[Self]:
        """Takes over those of runs that were killed."""
        found: list[Self] = []
        if not _records(repository).exists():
            return found
        async with repository.locked():
            for record in [path.with_suffix(".json") for path in _records(repository).glob("*.lock")]:
                try:
                    (lock := _lock_of(record)).acquire()
                    facts = json.loads(record.read_bytes())
                except filelock.Timeout:
                    continue
                except (FileNotFoundError, ValueError):  # Nothing is made until it is written.
                    _forget(record, lock)
                    continue
                folder = Path(facts["folder"]) if facts["version"] == _FORMAT_VERSION else None
                if folder is None or folder.parent.name != f"{SCRATCH_PREFIX}{record.stem}":
                    lock.release()
                    continue
                git_dir = repository.common_dir / "worktrees" / f"hagicode-{record.stem}"
                found.append(cls(repository, record, lock, Checkout(folder, git_dir, facts["base"]), facts["stem"]))
        return found

    @property
    def marker(self) -> Path:
        return self.record.with_suffix(".work")

    async def check_out(self) -> None:
        """On no branch: the work gets a new one, so that no step ever has to move a branch."""
        folder, git_dir, base = self.checkout.folder, self.checkout.git_dir, self.checkout.base
        facts = {"version": _FORMAT_VERSION, "folder": str(folder), "base": base, "stem": self.stem}
        self.record.write_text(json.dumps(facts))
        folder.parent.mkdir(mode=0o700)
        # Git names its own folder after the worktree's, and that name must be known beforehand.
        first = folder.with_name(git_dir.name)
        async with self.repository.locked():
            await self.repository.git("worktree", "add", "--quiet", "--detach", "--no-checkout", first, base)
            first.rename(folder)
            (git_dir / "gitdir").write_bytes(bytes(folder / ".git") + b"\n")
        await self.checkout.git("reset", "--quiet", "--hard")

    async def remove(self) -> None:
        """Without git, which would refuse a worktree that is not whole, and needs room on the disk."""
        self.marker.unlink(missing_ok=True)
        await unregister(self.repository, self.checkout.git_dir)
        await erase(self.checkout.folder.parent)
        self.forget()

    def forget(self) -> None:
        """What is left of the worktree is the user's now, and no run tidies it."""
        _forget(self.record, self.lock)


async def unregister(repository: Repository, git_dir: Path) -> None:
    async with repository.locked():
        (git_dir / "gitdir").unlink(missing_ok=True)  # From here on, git passes over it.
        if git_dir.exists():
            shutil.rmtree(git_dir)
        with contextlib.suppress(OSError):
            git_dir.parent.rmdir()


def _lock_of(record: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(record.with_suffix(".lock"), blocking=False)


def _forget(record: Path, lock: filelock.BaseFileLock) -> None:
    for suffix in (".json", ".work", ".lock"):  # A record without its marker would have the worktree erased.
        record.with_suffix(suffix).unlink(missing_ok=True)
    lock.release()
