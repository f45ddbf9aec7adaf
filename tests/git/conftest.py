import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def own_git_settings(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\ntemplateDir =\n"
        '[protocol "file"]\nallow = always\n[maintenance]\nauto = false\n'
    )
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def git():
    def run(folder, *arguments, check=True):
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def commit(git):
    def commit(folder, name, text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        git(folder, "add", name)
        git(folder, "commit", "-m", f"Write {name}")

    return commit


@pytest.fixture
def new_repo(tmp_path, git, commit):
    def make(name, *options):
        git(tmp_path, "init", *options, name)
        commit(tmp_path / name, "a.txt", "one\n")
        return tmp_path / name

    return make


@pytest.fixture
def repo(new_repo):
    return new_repo("repo")


@pytest.fixture(params=[True, False], ids=["git", "dulwich"])
def use_git(request):
    return request.param


@pytest.fixture
def hagicode(tmp_path):
    def run(*arguments):
        program = Path(sys.executable).with_name("hagicode")
        return subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True, text=True)

    return run
