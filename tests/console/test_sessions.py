import json
import os
from pathlib import Path

import pytest

import hagicode
from hagicode_testing import Call, Say


@pytest.fixture
def talk(fake_agent, tmp_path):
    fake_agent.strict = True
    fake_agent.script("Hello", Call("Bash", {"command": "ls"}), Say("Hi \x1b[2J[bold]there"))
    (tmp_path / "other").mkdir()
    return lambda prompt, cwd=".": hagicode.sync.run("fake", prompt, cwd=cwd, permissions="allow").session_id


@pytest.fixture
def chat(cli):
    """A chat in this process, where the fake agent is. It reads the descriptor of stdin."""

    def run(*args, lines):
        Path("lines").write_text(lines)
        with open("lines", "rb") as stdin:
            return cli("chat", "fake", *args, input=stdin)

    return run


def test_the_list_is_a_table_or_json_of_one_folder_or_all(cli, talk, tmp_path):
    assert "no saved conversation" in cli("sessions", "fake").stderr
    old, new = talk("Hello\n你好"), talk("Hello again", "other")
    header, *rows = cli("sessions", "fake").stdout.splitlines()
    assert header.split() == ["ID", "UPDATED", "FOLDER", "TITLE"] and [row.split()[0] for row in rows] == [new, old]
    assert rows[1][header.index("TITLE") :] == "Hello 你好"
    (only,) = json.loads(cli("sessions", "fake", "-C", ".", "--json").stdout)
    assert only.pop("updated").endswith("+00:00") and only == {"id": old, "title": "Hello 你好", "cwd": str(tmp_path)}


def test_show_prints_the_conversation_as_text_or_events(cli, talk):
    id = talk("Hello\nyou")
    assert cli("sessions", "fake", "show", id).stdout.strip().splitlines() == [
        *("> Hello", "> you", ""),
        *("● Bash ls", "  ✓ ok", r"Hi \x1b[2J[bold]there"),
    ]
    lines = cli("sessions", "fake", "show", id, "--json").stdout.splitlines()
    assert list(map(hagicode.event_from_json, lines)) == hagicode.sync.history("fake", id)
    unknown = cli("sessions", "fake", "show", "unknown")
    assert unknown.exit_code == 1 and "session_not_found" in unknown.stderr


def test_export_and_import_move_a_conversation_and_overwrite_nothing(cli, talk):
    id = talk("Hello")
    assert cli("sessions", "fake", "export", id, "chat").exit_code == 0
    data = Path("chat").read_bytes()
    assert os.name == "nt" or Path("chat").stat().st_mode & 0o077 == 0
    assert cli("sessions", "fake", "export", talk("Hello again"), "chat").exit_code == 2
    assert Path("chat").read_bytes() == data
    moved = cli("sessions", "fake", "import", "-", "-C", "other", input=data).stdout.strip()
    assert [(info.id, info.title) for info in hagicode.sync.sessions("fake", cwd="other")] == [(moved, "Hello")]
    for words, complaint in [
        (("codex", "import", "chat"), "not of codex"),
        (("fake", "import", "absent"), "cannot be read"),
        (("fake", "import", __file__), "no bundle"),
        (("fake", "export", id), "export ID FILE"),
    ]:
        done = cli("sessions", *words)
        assert done.exit_code == 2 and complaint in done.stderr


def test_continue_takes_the_folders_latest_conversation(cli, chat, talk, fake_agent):
    nothing = cli("run", "fake", "Hello", "--continue")
    assert nothing.exit_code == 2 and "no conversation" in nothing.stderr
    _, latest, _ = talk("Hello"), talk("Hello"), talk("Hello", "other")
    assert cli("run", "fake", "Hello", "--continue").exit_code == 0
    assert chat("--continue", lines="Hello\n").exit_code == 0
    assert [options.resume for options in fake_agent.sessions[-2:]] == [latest, latest]
    assert cli("run", "fake", "Hello", "--continue", "--resume", latest).exit_code == 2


def test_a_chat_forks_once(chat, talk):
    talk("Hello")
    done = chat("--continue", "-o", "fork=true", lines="Hello\n/model other\nHello\n/clear\n")
    assert done.exit_code == 0 and len(hagicode.sync.sessions("fake")) == 2


def test_models_are_a_table_or_json(cli, fake_agent):
    assert cli("models", "fake").stdout.splitlines() == ["ID    TITLE", "fake  fake"]
    assert json.loads(cli("models", "fake", "--json").stdout) == [{"id": "fake", "title": "fake"}]


def test_a_provider_without_a_catalog_says_so(cli):
    for command in ("sessions", "models"):
        done = cli(command, "puppet")
        assert done.exit_code == 2 and "does not support" in done.stderr
