"""A user's machine in a temporary folder."""

import os
import runpy
import subprocess
import sys

import pytest

from hagicode.process import run_command
from hagicode_confine import launcher, probe

ShellAgent = runpy.run_path(os.path.join(os.path.dirname(__file__), "shell_agent.py"))["ShellAgent"]


class Machine:
    def __init__(self, root):
        self.home, self.project, self.warnings = root / "home", root / "home/my project", []
        self.project.mkdir(parents=True)
        self.private = self.home / "private.txt"
        self.private.write_text("the private words")

    def git(self, *words, cwd=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *words], cwd=cwd or self.project, text=True).strip()

    def make_repository(self):
        self.git("init", "-q")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")

    def listing(self):
        return sorted(str(path.relative_to(self.project)) for path in self.project.rglob("*"))

    def options(self, **more):
        return {"cwd": self.project, "plugins": [ShellAgent()], "confine": True, **more}

    async def run(self, argv, confine=True, **how):
        how = {"cwd": self.project, "timeout": 30, **how}
        return await run_command(argv, launcher=launcher(confine, on_warning=self.warnings.append), **how)

    async def sh(self, script, confine=True, **how):
        """Its output. The first command shows that the sandbox started at all."""
        result = await self.run(["sh", "-c", f"echo started; {script}"], confine, **how)
        assert result.stdout.startswith("started\n"), result
        return result.stdout.removeprefix("started\n").strip()

    async def python(self, code, confine=True):
        result = await self.run([sys.executable, "-I", "-S", "-c", code], confine)
        return result.stdout.strip() or result.stderr.strip().splitlines()[-1]


@pytest.fixture
def anyio_backend():
    """The tests of stopping name trio as well."""
    return "asyncio"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    if problem := probe().problem:
        pytest.skip(problem)
    machine = Machine(tmp_path)
    monkeypatch.setenv("HOME", str(machine.home))
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith(("XDG_", "GIT_"))]:
        monkeypatch.delenv(name)
    return machine


@pytest.fixture(params=[True, False], ids=["confined", "unconfined"])
def confined(request):
    """Each guard's test also runs without the guard, where the attempt must succeed."""
    return request.param
