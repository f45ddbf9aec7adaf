"""What `track_changes` adds to a turn on an unchanged tree of 50,000 files. Exits 1 past three times `git status`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hagicode
from hagicode_testing import FakeAgent, Say

FILES, ROUNDS, TARGET = 50_000, 11, 3


def make_repository(folder):
    for number in range(FILES):
        path = folder / f"package{number // 1000}/module{number // 20}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n")
    (folder / ".gitignore").write_text("__pycache__/\n*.pyc\n/build\n")
    time.sleep(2)  # Both we and Git read a file again while its timestamp is too fresh to trust.
    script = "git init -q; git add .; git -c user.name=A -c user.email=a@example.com -c gc.auto=0 commit -qm All"
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)


def timed(work, *arguments, **more):
    started = time.perf_counter()
    work(*arguments, **more)
    return time.perf_counter() - started


def main(root):
    os.environ["XDG_STATE_HOME"] = str(root / "state")
    make_repository(folder := root / "project")
    (agent := FakeAgent()).script("Go", Say("Done."))
    status = ["git", "status", "--porcelain"]
    with (
        agent.installed(root),
        hagicode.sync.open_session("fake", cwd=folder) as plain,
        hagicode.sync.open_session("fake", cwd=folder, track_changes=True) as tracked,
    ):
        first = timed(tracked.run, "Go")
        rounds = [
            (timed(subprocess.run, status, cwd=folder, check=True), timed(tracked.run, "Go") - timed(plain.run, "Go"))
            for _ in range(ROUNDS)
        ]
        assert "undo" in tracked.run("Go").extras
    git, ours = map(statistics.median, zip(*rounds, strict=True))
    verdict = f"target: at most {TARGET}x{', MISSED' * (ours > TARGET * git)}"
    print(f"A turn: +{ours:.3f} s against {git:.3f} s, {ours / git:.1f}x ({verdict}). The first: {first:.1f} s")
    return ours > TARGET * git


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        sys.exit(main(Path(root)))
