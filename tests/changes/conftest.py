"""A folder, and tracked turns in it whose prompts are shell scripts."""

import os
import runpy
import stat
import subprocess
from pathlib import Path

import pytest

import hagicode

ShellAgent = runpy.run_path(str(Path(__file__).parents[1] / "confine/shell_agent.py"))["ShellAgent"]


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.options = {"cwd": folder, "plugins": [ShellAgent()], "track_changes": True}
        self.warnings = []

    def __truediv__(self, name):
        return self.folder / name

    def sh(self, script, **how):
        """As the user."""
        return subprocess.run(["sh", "-ec", script], cwd=self.folder, check=True, stdout=subprocess.PIPE, **how).stdout

    def commit(self):
        self.sh("git init -q; git add .; git -c user.name=A -c user.email=a@example.com commit -qm Work")

    def turn(self, script, **more):
        with hagicode.sync.open_session("shell", **self.options | more) as session, session.stream(script) as turn:
            self.warnings += [event.message for event in turn if isinstance(event, hagicode.Notice)]
        return turn.result

    def changed_by(self, script, **more):
        return [change.path for change in self.turn(script, **more).changes]

    def state(self, below="."):
        def content(path):
            return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

        return {path: (stat.filemode(path.lstat().st_mode), content(path)) for path in (self / below).rglob("*")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("home", "project"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in [name for name in os.environ if name.startswith(("XDG_", "GIT_"))]:
        monkeypatch.delenv(name)
    return Project(tmp_path / "project")
