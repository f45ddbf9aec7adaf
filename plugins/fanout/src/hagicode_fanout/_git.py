"""Runs git's plumbing, clear of the user's hooks and of any repository that the environment names."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import attrs

from hagicode import HagicodeError
from hagicode.process import run_command

# A Git hook inherits these. Left set, they would point git, the agent and the check at the user's own index.
NO_REPOSITORY: Mapping[str, str | None] = dict.fromkeys(
    ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
)
GITLINK = "160000"
_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "submodule.recurse=false")
_SECONDS = 1800


class GitError(HagicodeError):
    """A git command failed."""


@attrs.frozen
class Git:
    folder: Path
    env: Mapping[str, str] = attrs.field(factory=dict)
    settings: tuple[str, ...] = _SETTINGS

    @classmethod
    def pinned(cls, folder: Path, git_dir: Path) -> "Git":
        """Never searches for a repository: above a folder that has lost its `.git`, it could find the user's."""
        return cls(folder, {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(folder)})

    async def __call__(self, *arguments: str | Path, input: bytes = b"") -> str:
        env = {**NO_REPOSITORY, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **self.env}
        settings = [word for setting in self.settings for word in ("-c", setting)]
        result = await run_command(
            ["git", *settings, *arguments], cwd=self.folder, env=env, input=input, timeout=_SECONDS
        )
        if result.status != "completed":
            without_logins = re.sub(r"(https?://)[^/\s]*@", r"\1", result.stderr)
            said = " ".join(without_logins.split())[-1000:].rstrip(".") or result.status
            raise GitError(f"git {arguments[0]}: {said}.")
        return result.stdout.removesuffix("\n")

    def with_env(self, **env: str) -> "Git":
        return attrs.evolve(self, env={**self.env, **env})

    def with_settings(self, *settings: str) -> "Git":
        return attrs.evolve(self, settings=(*self.settings, *settings))

    async def commit(self, tree: str, parent: str, author: str, message: str) -> str:
        who = {"NAME": author, "EMAIL": "hagicode@localhost"}
        identity = {f"GIT_{role}_{part}": text for role in ("AUTHOR", "COMMITTER") for part, text in who.items()}
        text = message.replace("\0", "").encode(errors="replace")
        return await self.with_env(**identity)("commit-tree", "--no-gpg-sign", "-p", parent, tree, input=text)
