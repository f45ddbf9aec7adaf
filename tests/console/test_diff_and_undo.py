"""`run --diff`, and a chat's `/diff`, `/undo` and `/redo`."""

import json
import subprocess
from pathlib import Path

import pytest


def doing(command):
    return json.dumps([{"run": command}, "Done."])


@pytest.fixture
def chat(cli, puppet, tmp_path_factory):
    def run(*lines, flags=()):
        (typed := tmp_path_factory.mktemp("typed") / "lines").write_text("\n".join(lines))
        with typed.open("rb") as stdin:
            return cli("chat", "puppet", *flags, input=stdin)

    return run


def test_the_diff_of_a_run_applies(cli, puppet):
    Path("a.txt").write_bytes(b"one\r\n")
    done = cli("run", "puppet", "--diff", doing(r"printf 'two\r\n' > a.txt; echo new > 'b c.txt'"))
    assert done.exit_code == 0
    subprocess.run(["git", "apply", "--reverse"], input=done.stdout_bytes, check=True)
    assert Path("a.txt").read_bytes() == b"one\r\n" and not Path("b c.txt").exists()


def test_a_diff_cannot_drive_the_terminal_and_a_binary_file_is_named(cli, puppet):
    done = cli("run", "puppet", "--diff", doing(r"printf '\033[2Jx\n' > a.txt; printf '\0' > b.bin"))
    assert "\x1b" not in done.output and "[2Jx" in done.output and "No diff of b.bin" in done.output


def test_undo_goes_back_turn_by_turn_and_redo_forwards(chat):
    done = chat(doing("echo 1 > a"), doing("echo 2 > a; echo 2 > b"), "/diff", "/undo", "/undo", "/undo", "/redo")
    assert "-1\n+2\n" in done.stdout and "No turn's changes are in place." in done.output
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a": "1\n"}


def test_undo_says_when_nothing_was_tracked(chat):
    done = chat(doing("echo 1 > a"), "/undo", flags=["-o", "track_changes=false"])
    assert "track_changes" in done.output and Path("a").exists()
