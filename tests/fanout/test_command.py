import contextlib
import json
import os
import re
import shlex
import signal
import subprocess


def test_the_report_names_a_winner_and_how_to_take_it(command, repo):
    (repo.path / ".gitignore").write_text("edited")
    code = "write('answer', model + os.environ['MARK'])"
    check = r"printf '\033[31m[bold]red'; grep -q 'right!' answer"
    agents = ["--agent", "scribe:wrong", "--agent", "scribe:right"]
    done = command.run("fanout", code, *agents, "--check", check, "-C", repo.path, "-o", "clerk:env.MARK=!")
    assert done.returncode == 0 and "uncommitted" in done.stderr
    assert re.search(r"scribe:right +scribe +completed +passed +1 file \+1 -0 +[\d.]+s +1,234 +\$0.25", done.stdout)
    assert re.search(r"scribe:wrong +scribe +completed +failed", done.stdout)
    assert r"\x1b[31m[bold]red" in done.stdout
    subprocess.run(shlex.split(re.search("Take it: (.*)", done.stdout)[1]), check=True)
    assert (repo.path / "answer").read_text() == "right!"


def test_ctrl_c_on_the_live_table_leaves_no_process(command, repo, hanging, scratch):
    screen, terminal = os.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "24"}
    process = command.start("fanout", hanging.code, "-a", "scribe", "-C", repo.path, "--json", stderr=terminal, env=env)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as reader:
        while b"working" not in shown:
            shown += reader.read(4096)
        hanging.wait()
        os.killpg(process.pid, signal.SIGINT)
        with contextlib.suppress(OSError):
            while piece := reader.read(4096):
                shown += piece
    assert process.wait() == 130 and not hanging.alive()
    assert json.loads(process.stdout.read())["status"] == "cancelled"
    assert b"0 of 1 done" in shown and b"Interrupted" in shown and b"Traceback" not in shown
    assert (repo.worktrees, list(scratch.iterdir())) == (1, [])


def test_a_batch_that_was_killed_goes_on_and_loses_no_work(command, repo, hanging, tmp_path):
    once = f"os.path.exists({str(hanging.file)!r}) or exec({hanging.code!r}); write('whole.txt')"
    lines = [{"id": "a", "prompt": "write('a')"}, {"id": "b", "prompt": once}]
    (tmp_path / "night.jsonl").write_text("\n".join(json.dumps(line | {"agent": "scribe"}) for line in lines))
    arguments = ["fanout", "--tasks", "night.jsonl", "-C", repo.path, "-j", 1, "--json", "--check", "test -e a"]
    process = command.start(*arguments)
    hanging.wait()
    process.kill()
    assert not hanging.alive(within=5)

    done = command.run(*arguments)
    assert [(it["id"], it["status"], it["check_passed"], it["from_earlier_run"]) for it in done.reports] == [
        ("a", "completed", True, True),
        ("b", "completed", False, False),
    ]
    assert done.returncode == 1 and repo.worktrees == 1
    assert repo.git("diff", "--name-only", "main", "hagicode/night/b") == "half.txt"
    assert repo.git("diff", "--name-only", "main", "hagicode/night/b-2") == "whole.txt"


def test_wrong_use_is_one_line(command):
    cases = {
        "Name the agents": ["go"],
        "with --tasks": ["night.jsonl", "-a", "scribe"],
        "needs --temporal": ["go", "-a", "scribe", "--queue", "q"],
    }
    for message, arguments in cases.items():
        done = command.run("fanout", *arguments)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1) and message in done.stderr
