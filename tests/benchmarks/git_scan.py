"""200 repositories: `scan` and `hagicode repos` against a shell loop over `git status`. Exits 1 on a missed target."""

import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hagicode_git import scan

REPOSITORIES, ROUNDS = 200, 5
LOOP = 'for folder in */; do git -C "$folder" status; done'


def run(folder, *argv):
    return subprocess.run(argv, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def build(root, files):
    """Each has a remote and an upstream, and every tenth a changed file."""
    first = root / "0"
    for number in range(files):
        path = first / f"package{number // 10}/module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n")
        os.utime(path, (1, 1))  # git reads a file again while it is as new as the index.
    for command in (
        "init -q -b main --template=",
        "add .",
        "-c user.name=Test -c user.email=test@example.invalid commit -q -m Start",
        "remote add origin https://example.invalid/project.git",
        "update-ref refs/remotes/origin/main HEAD",
        "branch -q -u origin/main",
        "repack -q -a -d",
    ):
        run(first, "git", *command.split())
    for number in range(1, REPOSITORIES):
        shutil.copytree(first, root / str(number))
    for number in range(0, REPOSITORIES, 10):
        (root / f"{number}/package0/module0.py").write_text("changed\n")
    run(root, "bash", "-c", LOOP)  # Refreshes each index.


def compare(files):
    with tempfile.TemporaryDirectory() as name:
        root, program = Path(name), Path(sys.executable).with_name("hagicode")
        build(root, files)
        counters = {
            "shell loop": lambda: run(root, "bash", "-c", LOOP).count(b"modified:"),
            "scan()": lambda: sum(each.dirty for each in scan(root)),
            "hagicode repos": lambda: run(root, program, "repos", "--json").count(b'"dirty": true'),
        }
        seconds = dict.fromkeys(counters, math.inf)
        for _ in range(ROUNDS):
            for who, count_dirty in counters.items():
                started = time.perf_counter()
                assert count_dirty() == REPOSITORIES // 10
                seconds[who] = min(seconds[who], time.perf_counter() - started)
    limit = seconds["shell loop"]
    for who, taken in seconds.items():
        print(f"{files:4} files each  {who:15}{taken:6.2f} s  {taken / limit:.2f}x", "MISSED" * (taken > limit))
    return max(seconds.values()) <= limit


if __name__ == "__main__":
    os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
    with (
        tempfile.TemporaryDirectory() as bytecode
    ):  # The command starts from cached bytecode, as an installed one does.
        os.environ |= {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
        results = [compare(int(files)) for files in sys.argv[1:] or (10, 500)]
    sys.exit(0 if all(results) else 1)
