import importlib
import os
import subprocess
import sys
import time
from importlib import metadata
from pathlib import Path

import pexpect
import pyte
import pytest
from click.testing import CliRunner

STAND_IN = Path(__file__).with_name("stand_in")
PROGRAM = str(Path(sys.executable).with_name("hagicode"))
PATIENCE = 60


@pytest.fixture(autouse=True)
def puppet(monkeypatch, tmp_path, tmp_path_factory):
    """The installed provider `puppet`, and an empty working folder."""
    monkeypatch.syspath_prepend(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", str(STAND_IN))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))  # A chat tracks changes.
    for name in ("NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        monkeypatch.delenv(name, raising=False)
    plugin = importlib.import_module("puppet_plugin")
    monkeypatch.setattr(plugin, "changes", {})
    return plugin


@pytest.fixture
def cli():
    """Runs the command in this process."""
    (point,) = metadata.distribution("hagicode-console").entry_points.select(group="console_scripts", name="hagicode")
    return lambda *args, **how: CliRunner().invoke(point.load(), list(map(str, args)), catch_exceptions=False, **how)


@pytest.fixture
def spawn():
    """Starts the command as a process, with pipes."""
    started = []

    def start(*args, **how):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen([PROGRAM, *map(str, args)], **{**pipes, **how}))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait


@pytest.fixture
def plant(monkeypatch, tmp_path):
    """Installs a package that has these entry points and modules, here and for child processes."""

    def install(entry_points, **modules):
        site = tmp_path / "site"
        (site / "planted-1.dist-info").mkdir(parents=True)
        (site / "planted-1.dist-info/METADATA").write_text("Name: planted\nVersion: 1\n")
        (site / "planted-1.dist-info/entry_points.txt").write_text(entry_points)
        for name, code in modules.items():
            (site / f"{name}.py").write_text(code)
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)

    return install


@pytest.fixture
def generate(cli, plant, monkeypatch, tmp_path):
    """Runs `new-plugin`, and installs what it wrote."""

    def write(name, *flags):
        assert cli("new-plugin", name, *flags).exit_code == 0
        folder = tmp_path / f"hagicode-{name}"
        plant(f"[hagicode.providers]\n{name} = hagicode_{name.replace('-', '_')}._plugin\n")
        monkeypatch.syspath_prepend(folder / "src")
        monkeypatch.setenv("PYTHONPATH", str(folder / "src"), prepend=os.pathsep)
        return folder

    return write


class Terminal:
    def __init__(self, args, env):
        env = {**os.environ, "TERM": "xterm-256color", **env}
        self.child = pexpect.spawn(PROGRAM, list(args), dimensions=(50, 120), env=env, timeout=PATIENCE)
        self.child.delaybeforesend = None
        self.screen = pyte.Screen(120, 50)
        self._stream = pyte.ByteStream(self.screen)
        self.send = self.child.send

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def _read(self):
        self._stream.feed(self.child.read_nonblocking(65536, PATIENCE))

    def expect(self, text, *, last=False):
        deadline = time.monotonic() + PATIENCE
        while not (self.text.endswith(text) if last else text in self.text):
            assert time.monotonic() < deadline, self.text
            try:
                self._read()
            except (pexpect.EOF, pexpect.TIMEOUT):
                pytest.fail(f"{text!r} is not on the screen:\n{self.text}")

    def wait(self):
        with pytest.raises(pexpect.EOF):
            while True:
                self._read()
        return self.child.wait()


@pytest.fixture
def terminal():
    """Starts the command in a terminal, and reads its screen."""
    opened = []

    def start(*args, **env):
        opened.append(Terminal(args, env))
        return opened[-1]

    yield start
    for one in opened:
        one.child.delayafterclose = one.child.ptyproc.delayafterclose = 0
        one.child.close(force=True)
