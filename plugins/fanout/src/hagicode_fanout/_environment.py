"""The variables that lead a task's setup, agent and check to its own checkout."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from hagicode.process import resolve_environment
from hagicode_fanout._git import NO_REPOSITORY
from hagicode_fanout._origin import Origin
from hagicode_fanout._tasks import Task

SCRATCH_PREFIX = "hagicode-fanout-"
_VIRTUALENVS = (".venv", "venv")
_PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"

Variables = dict[str, str | None]


def given_environment(task: Task) -> dict[str, str]:
    """It always has a PATH, since programs are found on the host's also from an empty environment."""
    env = resolve_environment(task.options.get("env") or {}, inherit=task.options.get("inherit_env", True))
    return {"PATH": resolve_environment().get("PATH", os.defpath), **env}


@attrs.frozen
class Environment:
    """`folder` is the checkout. The folder above it is the task's own, too."""

    task: Task
    origin: Origin
    folder: Path
    cwd: Path

    @property
    def python_hook(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.python")

    def for_setup(self) -> Variables:
        """With the user's virtualenv in charge, `python -m venv .venv && pip install -e .` would change that one."""
        variables = self._redirected()
        programs = [virtualenv / _PROGRAMS for virtualenv in self._virtualenvs()]
        return variables | {"VIRTUAL_ENV": None, "PATH": self._path(programs, variables)}

    def for_work(self) -> Variables:
        """Call it after the setup, whose virtualenv it activates."""
        variables = self._redirected()
        for virtualenv in self._virtualenvs():
            if (virtualenv / "pyvenv.cfg").exists():
                path = self._path([virtualenv / _PROGRAMS], variables)
                return variables | {"VIRTUAL_ENV": str(virtualenv), "PATH": path}
        return variables

    def _virtualenvs(self) -> list[Path]:
        return [folder / name for folder in dict.fromkeys([self.cwd, self.folder]) for name in _VIRTUALENVS]

    def _path(self, first: list[Path], variables: Mapping[str, str | None]) -> str:
        return _joined(*map(str, first), variables.get("PATH") or given_environment(self.task)["PATH"])

    def _redirected(self) -> Variables:
        given = given_environment(self.task)
        variables: Variables = {**NO_REPOSITORY, **(self.task.options.get("env") or {})}
        variables["GIT_CEILING_DIRECTORIES"] = _joined(str(self.folder.parent), given.get("GIT_CEILING_DIRECTORIES"))
        if self.origin.roots:
            variables["PYTHONPATH"] = _joined(str(self._write_python_hook()), given.get("PYTHONPATH"))
        for name in ("PATH", "NODE_PATH"):
            entries = given.get(name, "").split(os.pathsep)
            if (moved := [place for entry in entries for place in self._moved(entry)]) != entries:
                variables[name] = os.pathsep.join(moved)
        return variables

    def _moved(self, entry: str) -> list[str]:
        if not os.path.isabs(entry) or (place := self.origin.relative(entry)) is None:
            return [entry]
        own = self.folder / place
        return [str(own)] if self.origin.is_tracked(place) else [str(own), entry] if own.exists() else [entry]

    def _write_python_hook(self) -> Path:
        (hook := self.python_hook).mkdir(exist_ok=True)
        shutil.copyfile(Path(__file__).with_name("_python_hook.py"), hook / "sitecustomize.py")
        siblings = self.folder.parent.with_name(SCRATCH_PREFIX)
        lists: list[Sequence[str | Path]] = [
            (self.folder, siblings),
            self.origin.roots,
            (".git", *self.origin.untracked),
        ]
        (hook / "places").write_bytes(b"\0\0".join(b"\0".join(map(os.fsencode, paths)) for paths in lists))
        return hook


def _joined(*entries: str | None) -> str:
    return os.pathsep.join(filter(None, entries))
