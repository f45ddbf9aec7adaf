"""What confinement adds to a process, from its start to its clean-up. Exits 1 if a median reaches 150 ms."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anyio

from hagicode.process import run_command
from hagicode_confine import launcher

ROUNDS, TARGET_MS = 21, 150
SIZES = (100, 10_000, 50_000)


def make_repository(folder, files):
    for number in range(files):
        path = folder / f"package{number // 1000}/module{number // 20}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n")
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *command], cwd=folder, check=True)


async def timed(folder, confine):
    """Milliseconds until the command runs, by its own clock, and until all is cleared away."""
    started = time.time()
    outcome = await run_command(["date", "+%s.%N"], cwd=folder, launcher=launcher(confine))
    return 1000 * (float(outcome.stdout) - started), 1000 * (time.time() - started)


async def main(root):
    has_missed = False
    for files in SIZES:
        make_repository(folder := root / str(files), files)
        confine = {"home": root / "home"}
        rounds = [(*await timed(folder, False), *await timed(folder, confine)) for _ in range(ROUNDS)]
        start, whole, confined_start, confined_whole = map(statistics.median, zip(*rounds, strict=True))
        is_missed = confined_start - start >= TARGET_MS
        verdict = f"target: under {TARGET_MS}{', MISSED' * is_missed}"
        print(
            f"{files:,} files: {confined_start - start:+.0f} ms to the start ({verdict}), "
            f"{confined_whole - whole:+.0f} ms with the clean-up; the first start took {rounds[0][2]:.0f} ms"
        )
        has_missed |= is_missed
    return has_missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        sys.exit(anyio.run(main, Path(root)))
