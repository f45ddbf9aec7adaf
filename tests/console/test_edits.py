"""How edits and requests are shown."""

import json

import pytest

from hagicode.process import install_folder
from hagicode_testing import Call, Sandbox, Say, ScriptedModel

ALLOW = "Allow? [y/N]"
DIFF = "--- a/f.py\n+++ b/f.py\n@@ -1,2 +1,2 @@\n same\n-old\n+new\n"


def edit(diff=DIFF, path="f.py", **input):
    shape = {"kind": "edit", "input": input, "paths": [path], "changes": [{"path": path, "diff": diff}]}
    call = {"type": "tool.call", "id": "c", "name": "Edit", **shape}
    request = {"type": "permission.request", "id": "r", "tool_call_id": "c", "tool": "Edit", **shape}
    return call, request, {"type": "tool.completed", "id": "c", "output": "edited"}


def colour_of(screen, text):
    row, line = next((row, line) for row, line in enumerate(screen.screen.display) if text in line)
    return screen.screen.buffer[row][line.index(text)].fg


def asked(terminal, *steps):
    screen = terminal("run", "puppet", json.dumps(steps))
    screen.expect(ALLOW, last=True)
    return screen


def test_a_request_shows_its_diff_once_and_in_colour(terminal):
    screen = asked(terminal, *edit(file_path="f.py", old_string="old", new_string="new", replace_all=True))
    assert [colour_of(screen, text) for text in ("-old", "+new", "@@", "same")] == ["red", "green", "cyan", "default"]
    assert "replace_all: true" in screen.text and "old_string" not in screen.text
    screen.send("y\r")
    assert screen.wait() == 0 and screen.text.count("+new") == 1


def test_a_diff_cannot_hide_or_forge_a_line(terminal):
    screen = asked(terminal, *edit("@@ -0,0 +1 @@\n+evil()\r\x1b[2K+[red]fine\u202e\u200b\u2028-x\x9b\n"))
    assert r"+evil()\r\x1b[2K+[red]fine\u202e\u200b\u2028-x\x9b" in screen.text


def test_a_request_is_never_cut(terminal):
    screen = asked(terminal, *edit("@@ -0,0 +1,90 @@\n" + "".join(f"+line {n}\n" for n in range(90))))
    assert "+line 89" in screen.text and "Scroll up" in screen.text


def test_a_request_tells_what_its_diff_does_not(terminal, tmp_path):
    (tmp_path / "link").symlink_to("target")
    text = asked(terminal, *edit(None, "link", content="all new")).text
    assert "content: all new" in text and "There is no diff of link." in text and "link leads through a link" in text


def test_a_command_is_shown_with_its_folder_and_who_asks(terminal, tmp_path):
    request = {"type": "permission.request", "id": "r", "tool_call_id": None, "tool": "shell", "kind": "execute"}
    request |= {"input": {"command": "/bin/bash -lc 'make all'"}, "command": "make all", "cwd": str(tmp_path / "sub")}
    assert asked(terminal, request | {"asked_by": "user"}).text.splitlines()[-5:-1] == [
        "? The agent asks to use shell",
        "    command: make all",
        "    cwd: " + str(tmp_path / "sub"),
        "    A rule in the CLI's own settings asks about this.",
    ]


def test_an_edit_that_nobody_was_asked_about_is_shown_with_what_allowed_it(cli):
    done = cli("run", "puppet", json.dumps(edit()), "--permissions", "edits")
    assert done.stderr.splitlines()[:-1] == [
        "● Edit f.py",
        '  Allowed Edit by permissions="edits"',
        *(f"    {line}" for line in DIFF.splitlines()),
        "  ✓ edited",
    ]
    assert cli("run", "puppet", json.dumps(edit()), "--permissions", "edits", "--json").stderr == ""


def test_a_long_diff_in_the_progress_is_cut_and_says_so(cli):
    call, _, result = edit(f"+{'x' * 5000}\x1b\n" * 100)
    shown = cli("run", "puppet", json.dumps([call, result])).stderr
    assert shown.count("+xxx") == 40 and "… and 60 more lines" in shown and len(shown) < 20_000


@pytest.mark.real
@pytest.mark.parametrize("name", ["claude", "codex", "copilot"])
def test_a_real_cli_under_the_flags(cli, tmp_path, name):
    with ScriptedModel() as model:
        sandbox = Sandbox(name, tmp_path, model.url)
        options = sandbox.options(install_folder() / "bin" / name)
        project = tmp_path / options["cwd"]
        writes = [Call(*sandbox.offline.write(str(project / file), "hello\n")) for file in ("a.txt", "a.lock")]
        prompt = model.script("Write them.", *writes, Say("Done."))
        settings = [f"-o{key}={it if isinstance(it, str) else json.dumps(it)}" for key, it in options.items()]
        done = cli("run", name, prompt, *settings, "--allow=edit(a.*)", "--deny=edit(*.lock)", "--no-trust-project")
    assert done.exit_code == 0, done.stderr
    assert [path.name for path in project.glob("a.*")] == ["a.txt"]
    assert "    +hello\n" in done.stderr and "by edit(*.lock)" in done.stderr
