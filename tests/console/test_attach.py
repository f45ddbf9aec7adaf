import json
import os
from pathlib import Path

import pytest


def test_attachments_follow_the_prompt_and_cannot_leave_their_fence(cli):
    Path("notes.md").write_bytes("\ufeff```sh\nls é\n```".encode())
    done = cli("run", "puppet", "Review", "--attach", "-", "--attach", "notes.md", input="+new\n")
    piped, named = "Attachment from stdin:\n```\n+new\n```", "Attachment notes.md:\n````\n```sh\nls é\n```\n````"
    assert done.stdout == f"Review\n\n{piped}\n\n{named}\n" and "Warning" not in done.stderr
    assert "from stdin is empty" in cli("run", "puppet", "Review", "--attach", "-", input="").stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["Hi", "--attach", "gone"], "gone cannot be read: No such file"),
        (["Hi", "--attach", "."], "Is a directory" if os.name == "posix" else "Permission denied"),
        (["Hi", "--attach", "latin"], "latin is not UTF-8 text (at byte 3)"),
        (["Hi", "--attach", "wide"], "wide is not UTF-8 text"),
        (["Hi", "--attach", "/dev/zero"], "larger than 64 MiB"),
        (["-", "--attach", "-"], "only once"),
    ],
)
def test_a_bad_attachment_starts_no_agent(cli, puppet, words, cause):
    Path("latin").write_text("café", "latin-1")
    Path("wide").write_text("diff", "utf-16-le")
    puppet.seen.clear()
    done = cli("run", "puppet", *words)
    assert done.exit_code == 2 and cause in done.stderr and not puppet.seen


def test_piped_input_is_left_alone_with_one_warning(spawn):
    Path("diff").write_text("+new\n")
    with open("diff", "rb") as diff:
        assert spawn("run", "puppet", "Hi", stdin=diff).communicate()[1].count(b"`--attach -`") == 1
        assert diff.read() == b"+new\n"
    out, err = spawn("run", "puppet", "Hi").communicate(b"+new\n")
    assert out.splitlines() == [b"Hi"] and err.count(b"`--attach -`") == 1


@pytest.mark.parametrize("late", [b"", b"+new\n"])
def test_an_open_stdin_is_not_waited_for_and_late_input_is_noticed(spawn, late):
    run = spawn("run", "puppet", json.dumps(["Hi\n", {"until": "go"}]), bufsize=0)
    assert run.stdout.readline().rstrip() == b"Hi"
    run.stdin.write(late)
    Path("go").touch()
    assert run.wait(60) == 0 and (b"`--attach -`" in run.stderr.read()) is bool(late)
