"""Runs git's plumbing, clear of the user's hooks and of any repository that the environment names."""

import os
from collections.abc import Mapping
from pathlib import Path

import attrs

from hagicode import HagicodeError
from hagicode.process import run_command
from hagicode_fanout._reports import Changes

# A Git hook inherits these. Left set, they would point git, the agent and the check at the user's own index.
NO_REPOSITORY: Mapping[str, str | None] = dict.fromkeys(
    ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
)
_SETTINGS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "submodule.recurse=false")
_SECONDS = 1800
_NESTED_REPOSITORY = "160000"


class GitError(HagicodeError):
    """A git command failed."""


@attrs.frozen
class Git:
    folder: Path
    env: Mapping[str, str] = attrs.field(factory=dict)

    async def __call__(self, *arguments: str | Path, input: bytes = b"") -> str:
        env = {**NO_REPOSITORY, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **self.env}
        result = await run_command(
            ["git", *_SETTINGS, *arguments], cwd=self.folder, env=env, input=input, timeout=_SECONDS
        )
        if result.status != "completed":
            said = " ".join(result.stderr.split())[-1000:].rstrip(".") or result.status
            raise GitError(f"git {arguments[0]}: {said}.")
        return result.stdout.removesuffix("\n")

    def with_env(self, **env: str) -> "Git":
        return Git(self.folder, {**self.env, **env})

    async def commit(self, tree: str, parent: str, author: str, message: str) -> str:
        who = {"NAME": author, "EMAIL": "hagicode@localhost"}
        identity = {f"GIT_{role}_{part}": text for role in ("AUTHOR", "COMMITTER") for part, text in who.items()}
        text = message.replace("\0", "").encode(errors="replace")
        return await self.with_env(**identity)("commit-tree", "--no-gpg-sign", "-p", parent, tree, input=text)


@attrs.frozen
class Checkout:
    """A folder that an agent works in. Its Git folder is named outright, since the agent may remove `.git`."""

    folder: Path
    git_dir: Path
    base: str

    @property
    def git(self) -> Git:
        return Git(self.folder, {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.folder)})

    async def snapshot(self) -> tuple[str, Changes]:
        """Stores every file that is not ignored as a tree. The agent must have ended."""
        (self.git_dir / "index.lock").unlink(missing_ok=True)  # From a git that was stopped with the agent.
        await self.git("add", "--all")
        tree = await self.git("write-tree")
        counts = []
        for line in filter(
            None, (await self.git("diff-tree", "-r", "-M", "--raw", "--numstat", self.base, tree)).split("\n")
        ):
            if not line.startswith(":"):
                counts.append([0 if count == "-" else int(count) for count in line.split("\t")[:2]])
            elif line.startswith(f":000000 {_NESTED_REPOSITORY}"):
                name = line.partition("\t")[2]
                raise GitError(f"{name} is a repository of its own, so a commit cannot hold its files.")
        insertions, deletions = (sum(pair[side] for pair in counts) for side in (0, 1))
        return tree, Changes(files=len(counts), insertions=insertions, deletions=deletions)
