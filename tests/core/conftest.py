import contextlib
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import anyio
import psutil
import pytest

import hagicode


@pytest.fixture(autouse=True)
def site(tmp_path_factory, tmp_path, monkeypatch):
    """A folder on sys.path in which the stand-in provider is installed. Tests run in an empty folder."""
    folder = tmp_path_factory.mktemp("site")
    for name in ("stand_in_provider.py", "stand_in.py"):
        shutil.copy(Path(__file__).with_name(name), folder)
    install(folder, "stand_in", "[hagicode.providers]\nstand-in = stand_in_provider\ndouble = stand_in_provider")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.chdir(tmp_path)
    return folder


def install(folder, name, entry_points):
    (info := folder / f"{name}-1.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(entry_points)


@pytest.fixture
def add_distribution(site):
    def add(name, entry_points, source):
        (site / f"{name}.py").write_text(source)
        install(site, name, entry_points)

    return add


@pytest.fixture
def events():
    async def collect(code, session=None, **options):
        opening = contextlib.nullcontext(session) if session else hagicode.open_session("stand-in", **options)
        async with opening as opened, opened.stream(code) as turn:
            return [event async for event in turn]

    return collect


class Noted:
    """Processes whose ids the stand-in left in files."""

    def __init__(self):
        self.processes = {}

    def wait(self, *names):
        deadline = time.monotonic() + 30
        for name in names:
            while not Path(name).exists():
                assert time.monotonic() < deadline, f"{name} never appeared"
                time.sleep(0.005)
            with contextlib.suppress(psutil.NoSuchProcess, ValueError):
                self.processes[name] = psutil.Process(int(Path(name).read_text()))

    async def appear(self, *names):
        await anyio.to_thread.run_sync(self.wait, *names)

    def alive(self, within=0):
        """The names of those that still run after `within` seconds."""
        deadline = time.monotonic() + within
        while True:
            names = {name for name, process in self.processes.items() if self._runs(process)}
            if not names or time.monotonic() >= deadline:
                return names
            time.sleep(0.01)

    @staticmethod
    def _runs(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False


@pytest.fixture
def noted():
    yield (noted := Noted())
    for name in noted.alive():
        noted.processes[name].kill()


@pytest.fixture
def run_host(tmp_path):
    """Runs a program, which must end well and in silence, and leave no scratch folder. Gives its output's lines."""

    def run(*parts, prefix=(), seconds=20):
        (scratch := tmp_path / "tmp").mkdir(exist_ok=True)
        program = "\n".join(["import asyncio, os, sys, time, hagicode", *map(textwrap.dedent, parts)])
        command = [*prefix, sys.executable, "-u", "-W", "ignore::DeprecationWarning", "-c", program]
        env = {**os.environ, "TMPDIR": str(scratch)}
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds, env=env)
        assert (done.returncode, done.stderr, os.listdir(scratch)) == (0, "", []), done.stderr
        return done.stdout.splitlines()

    return run
