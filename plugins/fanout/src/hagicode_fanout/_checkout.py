"""A folder that an agent works in, and how its work is told from what was put there for it."""

import functools
import json
import os
import shutil
import stat
from pathlib import Path

import anyio
import attrs

from hagicode_fanout._git import GITLINK, Git, GitError
from hagicode_fanout._reports import Changes
from hagicode_fanout._submodules import own_work

_PREPARED = "hagicode-prepared.json"


@attrs.frozen
class Checkout:
    """Its Git folder is named outright, since the agent may remove `.git`."""

    folder: Path
    git_dir: Path
    base: str

    @property
    def git(self) -> Git:
        return Git.pinned(self.folder, self.git_dir)

    async def note_prepared(self) -> None:
        """What differs from the base now is not the agent's work, unless the agent changes it."""
        for name in await self._listed("--others", "--directory"):
            for folder, below, files in os.walk(self.folder / name) if name.endswith("/") else ():
                # Running code adds files to these, so a list of today's would not do.
                if "pyvenv.cfg" in files or folder.endswith((f"{os.sep}node_modules", ".egg-info")):
                    (ignores := Path(folder, ".gitignore")).unlink(missing_ok=True)  # It could be a link.
                    ignores.write_text("*\n")
                    below.clear()
        stamps = {name: self._stamp(name) for name in await self._listed("--others", "--modified")}
        prepared = {"files": stamps, "submodules": await own_work(self.git, self.base)}
        (self.git_dir / _PREPARED).write_text(json.dumps(prepared))

    async def snapshot(self) -> tuple[str, Changes]:
        """Stores every file that is not ignored as a tree. The agent must have ended."""
        noted = self.git_dir / _PREPARED
        prepared = json.loads(noted.read_bytes()) if noted.exists() else {"files": {}, "submodules": {}}
        (self.git_dir / "index.lock").unlink(missing_ok=True)  # From a git that was stopped with the agent.
        await self.git("add", "--all")
        if untouched := [name for name, stamp in prepared["files"].items() if self._stamp(name) == stamp]:
            names = b"\0".join(os.fsencode(name.rstrip("/")) for name in untouched)
            literal = self.git.with_env(GIT_LITERAL_PATHSPECS="1")
            await literal("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", self.base, input=names)
        tree = await self.git("write-tree")
        for name, work in (await own_work(self.git, self.base)).items():
            if work != prepared["submodules"].get(name):
                raise GitError(f"The submodule {name} has changes of its own, which a commit here cannot hold.")
        return tree, await changes_between(self.git, self.base, tree)

    async def _listed(self, *which: str) -> list[str]:
        return list(filter(None, (await self.git("ls-files", "-z", "--exclude-standard", *which)).split("\0")))

    def _stamp(self, name: str) -> list[int] | None:
        try:
            facts = os.lstat(self.folder / name)
        except OSError:
            return None
        return [facts.st_ctime_ns, facts.st_size, facts.st_ino]


async def changes_between(git: Git, base: str, tree: str) -> Changes:
    counts = []
    for line in filter(None, (await git("diff-tree", "-r", "-M", "--raw", "--numstat", base, tree)).split("\n")):
        if not line.startswith(":"):
            counts.append([0 if count == "-" else int(count) for count in line.split("\t")[:2]])
        elif line.startswith(f":000000 {GITLINK}"):
            name = line.partition("\t")[2]
            raise GitError(f"{name} is a repository of its own, so a commit cannot hold its files.")
    insertions, deletions = (sum(pair[side] for pair in counts) for side in (0, 1))
    return Changes(files=len(counts), insertions=insertions, deletions=deletions)


async def erase(folder: Path) -> None:
    await anyio.to_thread.run_sync(functools.partial(_erase, folder))


def _erase(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for parent, below, _ in os.walk(folder):  # Some tools, such as Go, make their folders read-only.
        for path in (os.path.join(parent, name) for name in below):
            if not os.path.islink(path):
                os.chmod(path, stat.S_IRWXU)
    if folder.exists():
        shutil.rmtree(folder)
