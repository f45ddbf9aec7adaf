"""Fixtures for the tests of fanout and temporal."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

__all__ = ["command", "hanging", "repo", "scratch"]


class Repo:
    def __init__(self, path):
        self.path = path

    def git(self, *arguments, text=True):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        output = subprocess.check_output(["git", *identity, *arguments], cwd=self.path, text=text)
        return output.strip() if text else output

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    @property
    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/hagicode").split()

    @property
    def worktrees(self):
        return len(self.git("worktree", "list").splitlines())

    def state(self):
        """Every byte of the working tree, the index and HEAD."""
        files = [path for path in self.path.rglob("*") if path.is_file() and ".git" not in path.parts]
        return {path: path.read_bytes() for path in [*files, self.path / ".git/index", self.path / ".git/HEAD"]}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The temporary folder of the code under test, which sees the stand-in provider and none of the user's settings."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", os.devnull)
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture
def repo(tmp_path):
    (path := tmp_path / "my repo").mkdir()
    (path / "src").mkdir()
    (path / "src/code.txt").write_text("one\ntwo\n")
    (path / ".gitignore").write_text("*.log\n")
    repo = Repo(path)
    repo.git("init", "-q", "-b", "main", "--template=")
    repo.git("add", ".")
    repo.git("commit", "-qm", "Start")
    return repo


class Command:
    """The `hagicode` command, as a real process."""

    def __init__(self):
        self.started = []

    def start(self, *arguments, **how):
        argv = [Path(sys.executable).with_name("hagicode"), *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.started.append(subprocess.Popen(argv, start_new_session=True, **pipes | how))
        return self.started[-1]

    def run(self, *arguments):
        return self.finish(self.start(*arguments))

    def finish(self, process):
        stdout, stderr = process.communicate(timeout=170)
        assert "Traceback" not in stderr, stderr
        done = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
        done.reports = [json.loads(line) for line in stdout.splitlines()] if "--json" in process.args else None
        return done


@pytest.fixture
def command():
    yield (command := Command())
    for process in command.started:
        with process:
            process.kill()


class Hanging:
    """An agent that leaves a file in its checkout, starts a child and sleeps."""

    def __init__(self, file):
        self.file, self.processes = file, []
        self.code = f"write('half.txt'); hang({str(file)!r})"

    def wait(self):
        deadline = time.monotonic() + 60
        while not self.file.exists():
            assert time.monotonic() < deadline, "the agent never started"
            time.sleep(0.02)
        self.processes += [psutil.Process(int(pid)) for pid in self.file.read_text().split()]

    def alive(self, within=0):
        deadline = time.monotonic() + within
        while (running := list(filter(self._runs, self.processes))) and time.monotonic() < deadline:
            time.sleep(0.02)
        return running

    @staticmethod
    def _runs(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False


@pytest.fixture
def hanging(tmp_path):
    yield (hanging := Hanging(tmp_path / "pids"))
    for process in hanging.alive():
        process.kill()
