import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def steady(output):
    return re.sub(r"[\d.]+ s$", "N s", output, flags=re.MULTILINE).split()


def test_every_block_runs_and_prints_what_it_says(plant, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    commands = 0
    for language, name, body in BLOCK.findall(TUTORIAL.read_text(encoding="utf-8")):
        if language != "console":
            (tmp_path / name).write_text(body, encoding="utf-8")
        if name == "pyproject.toml":
            groups = tomllib.loads(body)["project"]["entry-points"]
            plant("".join(f"[{group}]\n{key} = {value}\n" for group in groups for key, value in groups[group].items()))
        if language == "console":
            command, _, expected = body.removeprefix("$ ").partition("\n")
            program, *args = shlex.split(command)
            argv = [Path(sys.executable).with_name(program), *args]
            done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
            assert (done.returncode, steady(done.stdout)) == (0, steady(expected))
            commands += 1
    assert commands == 4
