"""Runs git so that it only reads."""

import os
import re
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

from hagicode.process import find_executable, resolve_environment
from hagicode_git._control import Control

# What a hook, or a caller inside `git rebase --exec`, inherits about some other repository.
_LOCATIONS = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_CONFIG"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE"),
)
_READ_ONLY = {
    "GIT_OPTIONAL_LOCKS": "0",  # Or status rewrites the index.
    "GIT_NO_LAZY_FETCH": "1",  # Or a partial clone downloads what it lacks.
    "GIT_ALLOW_PROTOCOL": "",  # The same, for a git that predates that variable.
    "GIT_TEST_FSMONITOR": None,
    "LC_ALL": "C",
}
_MAY_DEFINE_FILTERS = re.compile(rb"filter|include", re.IGNORECASE)
_GITLINK_MODE = (0o160000).to_bytes(4, "big")


class Git:
    def __init__(self, executable: Path, timeout: float) -> None:
        self._executable, self._timeout = executable, timeout
        self._env = resolve_environment(dict.fromkeys(_LOCATIONS), _READ_ONLY)
        self._user_filters = self._filters(executable.parent, {"GIT_DIR": os.devnull})
        if find_executable("git-lfs"):  # A conditional include could hide it from the line above.
            self._user_filters.add("lfs")

    def run(
        self,
        path: Path,
        *arguments: str,
        without_filters: Collection[str] = (),
        input: bytes | None = None,
        env: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> list[str]:
        """The NUL-separated fields that the command prints. Its settings reach the gits that it starts, too."""
        # Empty, because an old git would take `false` for the program's name.
        settings = ["-c", "core.fsmonitor="]
        for name in without_filters:
            if "=" in name:
                raise ValueError(f"the filter {name!r} cannot be turned off, since its name holds '='")
            for setting in ("clean=", "process=", "required=false"):
                settings += ["-c", f"filter.{name}.{setting}"]
        try:
            done = subprocess.run(
                [self._executable, "-C", path, *settings, *arguments],
                stdin=subprocess.DEVNULL if input is None else None,
                input=input,
                capture_output=True,
                env={**self._env, "GIT_CEILING_DIRECTORIES": str(path.parent), **(env or {})},
                timeout=self._timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise ValueError(f"git {arguments[0]} took over {self._timeout:g} s; raise the timeout") from None
        if done.returncode and check:
            message = " ".join(done.stderr.decode(errors="replace").split())
            raise ValueError(message.removeprefix("fatal: ") or f"git exited with {done.returncode}")
        return os.fsdecode(done.stdout).split("\0")[:-1]

    def filters(self, control: Control, visited: frozenset[Path] = frozenset()) -> set[str]:
        """The content filters that status might run, here or in a submodule. They are programs, and git-lfs writes.

        Asking git would triple the cost of a status, so it is asked only where the raw files hint at an answer.
        """
        names = set(self._user_filters)
        files = os.listdir(control.folder)
        configs = [control.common / "config", control.folder / "config.worktree"]
        if any(_MAY_DEFINE_FILTERS.search(config.read_bytes()) for config in configs if config.is_file()):
            names |= self._filters(control.path)
        indexes = [name for name in files if name == "index" or name.startswith("sharedindex.")]
        if any(_GITLINK_MODE in (control.folder / name).read_bytes() for name in indexes):
            visited |= {control.folder.resolve()}
            for entry in self.run(control.path, "ls-files", "--stage", "-z"):
                if entry.startswith("160000") and (submodule := _checked_out(control, entry.partition("\t")[2])):
                    names |= set() if submodule.folder.resolve() in visited else self.filters(submodule, visited)
        return names

    def _filters(self, path: Path, env: Mapping[str, str] | None = None) -> set[str]:
        # No match is exit status 1, and a bad config fails the status that follows.
        keys = self.run(path, "config", "-z", "--name-only", "--get-regexp", r"^filter\.", env=env, check=False)
        return {key.removeprefix("filter.").rpartition(".")[0] for key in keys}


def _checked_out(parent: Control, name: str) -> Control | None:
    try:
        return Control.open(parent.path / name) if (parent.path / name / ".git").exists() else None
    except ValueError as error:
        raise ValueError(f"its submodule {name} is broken: {error}") from None
