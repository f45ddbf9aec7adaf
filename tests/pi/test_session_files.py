"""Session files with no Pi running, and `hagicode pi`."""

import json
from importlib import metadata
from pathlib import Path

import pytest
from click.testing import CliRunner

from hagicode import InvalidOption
from hagicode_pi import PiFileError, SessionFile, list_sessions

TIME = "2025-01-02T03:04:05.678Z"
HEADER = {"type": "session", "version": 3, "id": "talk", "timestamp": TIME, "cwd": "/project"}


@pytest.fixture(autouse=True)
def agent_dir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / "agent"))
    monkeypatch.delenv("PI_CODING_AGENT_SESSION_DIR", raising=False)
    return tmp_path / "agent"


def said(id, parent, text, role="user"):
    message = {"role": role, "content": text}
    return {"type": "message", "id": id, "parentId": parent, "timestamp": TIME, "message": message}


def write(*lines, name="talk.jsonl"):
    Path(name).write_text("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines), encoding="utf-8")
    return Path(name)


def gist(file, id=None):
    return [message.get("summary") or message["content"] for message in file.context(id).messages]


def command(*arguments):
    script = metadata.entry_points(group="console_scripts")["hagicode"]
    return CliRunner().invoke(script.load(), ["pi", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def forked():
    label = {"type": "label", "id": "e", "parentId": "d", "targetId": "b", "label": "tried"}
    return write(
        HEADER,
        said("a", None, "Start\u2028here"),
        said("b", "a", "Left \x1b[31m"),
        said("c", "b", "Further"),
        said("d", "a", "Right"),
        label,
    )


def test_the_tree(forked):
    file = SessionFile(forked)
    assert [(depth, entry["id"]) for depth, entry in file.walk()] == [(0, "a"), (1, "b"), (2, "c"), (1, "d"), (2, "e")]
    assert [entry["id"] for entry in file.children("a")] == ["b", "d"]
    assert (file.id, file.leaf_id, file.label("b"), file.label("c")) == ("talk", "e", "tried", None)
    assert gist(file) == ["Start\u2028here", "Right"] and gist(file, "c")[-1] == "Further"
    with pytest.raises(InvalidOption, match="no entry 'z'"):
        file.branch("z")


def test_as_an_editor_saves_it(forked):
    clean = SessionFile(forked)
    forked.write_bytes(b"\xef\xbb\xbf" + forked.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert (SessionFile(forked).entries, SessionFile(forked).damaged_lines) == (clean.entries, [])


def test_branching_appending_and_forking(forked):
    before = forked.read_bytes()
    file = SessionFile(forked)
    file.branch("c", summary="Right was wrong.")
    file.append("model_change", provider="p", modelId="m")
    file.append("thinking_level_change", thinkingLevel="high")
    file.set_name("Two\nlines")
    again = SessionFile(forked)
    assert forked.read_bytes().startswith(before) and again.entries == file.entries
    assert gist(again)[-2:] == ["Further", "Right was wrong."]
    assert (again.name, again.context().model, again.context().thinking_level) == ("Two lines", ("p", "m"), "high")

    fork = again.fork()
    assert fork.context() == again.context() and fork.label("b") == "tried" and fork.id != again.id
    assert "d" not in [entry["id"] for entry in fork.entries] and fork.header["parentSession"] == str(again.path)
    again.set_label("b", None)
    assert SessionFile(forked).label("b") is None


@pytest.mark.parametrize("fields", [{"data": object()}, {"id": "mine"}, {"targetId": "nobody"}])
def test_a_bad_entry_is_not_stored(forked, fields):
    before = forked.read_bytes()
    with pytest.raises(InvalidOption):
        SessionFile(forked).append("custom", **fields)
    assert forked.read_bytes() == before


def test_context_across_compactions_and_edits():
    file = SessionFile(write(HEADER, said("a", None, "A"), said("b", "a", "B"), said("s", "b", "Rules", "system")))
    file.append("compaction", summary="First.", firstKeptEntryId="b", tokensBefore=9)
    mistake = file.append_message({"role": "user", "content": "Mistake"})
    assert gist(file) == ["First.", "B", "Mistake"]
    file.append("compaction", summary="Second.", firstKeptEntryId="b", tokensBefore=9)
    file.append("context_edit", targetId=mistake, replacement=None)
    file.append("context_edit", targetId="b", replacement={"content": "B, corrected"})
    assert gist(file) == ["Second.", "B, corrected"] and gist(file, "s") == ["A", "B", "Rules"]


def test_a_half_written_line_costs_only_itself():
    path = write(HEADER, said("a", None, "A"), {"type": "from_the_future", "id": "f", "parentId": "a", "x": [1]})
    path.write_bytes(path.read_bytes() + '{"type":"message","id":"b","message":{"content":"漢'.encode()[:-1])
    before = path.read_bytes()
    SessionFile(path).append_message({"role": "user", "content": "After"})
    file = SessionFile(path)
    assert (gist(file), file.damaged_lines, file.entry("f")["x"]) == (["A", "After"], [4], [1])
    assert path.read_bytes().startswith(before)


def test_the_first_version_is_read_and_upgraded_only_by_a_write():
    messages = [{"type": "message", "message": {"role": role, "content": role}} for role in ("user", "hookMessage")]
    compaction = {"type": "compaction", "summary": "Earlier.", "firstKeptEntryIndex": 2}
    path = write({"type": "session", "id": "old", "mine": 1}, *messages, compaction)
    path.write_text(path.read_text() + '{"cut')
    before, file = path.read_bytes(), SessionFile(path)
    assert [message["role"] for message in file.context().messages] == ["compactionSummary", "custom"]
    assert path.read_bytes() == before
    file.branch(file.entries[0]["id"])
    file.append_message({"role": "user", "content": "New"})
    again = SessionFile(path)
    assert (again.header["version"], again.header["mine"], gist(again)) == (3, 1, ["user", "New"])
    assert again.entries == file.entries and '{"cut\n' in path.read_text()


def test_the_second_version_keeps_its_ids():
    file = SessionFile(write({**HEADER, "version": 2}, said("a", None, "Hooked", "hookMessage")))
    assert file.entry("a")["message"]["role"] == "custom"


def test_files_of_omp_and_of_the_future_are_only_read():
    model = {"type": "model_change", "id": "m", "parentId": None, "model": "router/maker/big"}
    omp = SessionFile(
        write({"type": "title", "v": 1, "title": "Named", "pad": " "}, HEADER, model, said("a", "m", "A"))
    )
    assert (omp.name, omp.context().model, gist(omp)) == ("Named", ("router", "maker/big"), ["A"])
    for file in (omp, SessionFile(write({**HEADER, "version": 4}))):
        with pytest.raises(PiFileError, match=r"OMP|Upgrade"):
            file.append_message("No.")


@pytest.mark.parametrize("content", [b"", b"[1]\n", b'{"type":"message"}\n', json.dumps(HEADER).encode("utf-16")])
def test_what_is_no_session(content):
    Path("x").write_bytes(content)
    with pytest.raises(PiFileError, match="not a Pi session"):
        SessionFile("x")


def test_the_version_is_never_guessed():
    assert SessionFile(write({**HEADER, "version": 3.0}, said("a", None, "A"))).leaf_id == "a"
    with pytest.raises(PiFileError, match="not a number"):
        SessionFile(write({**HEADER, "version": "3"}))


def test_loops_orphans_and_odd_fields():
    odd = {"type": "message", "id": "o", "parentId": [], "message": 5}
    file = SessionFile(write(HEADER, odd, {"type": []}, said("a", "b", "A"), said("b", "a", "B"), said("a", "b", "C")))
    assert gist(file) == ["A", "B", "C"] and len(list(file.walk())) == 4 and len(file.entries) == 5
    assert command("show", "talk.jsonl").exit_code == 0


def test_a_chain_far_longer_than_the_recursion_limit():
    path = write(HEADER, *(said(str(n), str(n - 1), "x") for n in range(5000)))
    file = SessionFile(path)
    assert len(file.context().messages) == len(list(file.walk())) == len(file.fork().entries) == 5000
    assert command("show", path).stdout.splitlines()[-1] == "* 4999 user: x"


def test_listing(tmp_path, agent_dir):
    first, second = SessionFile.create("one"), SessionFile.create("two")
    second.set_name("Named")
    first.append_message("Hello there")
    (first.path.parent / "stray.jsonl").write_text("not JSON")
    assert first.path.parent.parent == agent_dir / "sessions"
    found = {info.id: (info.name, info.message_count, info.first_message) for info in list_sessions()}
    assert found == {first.id: (None, 1, "Hello there"), second.id: ("Named", 0, "")}
    progress = []
    assert [info.path for info in list_sessions("two", on_progress=lambda *at: progress.append(at))] == [second.path]
    assert progress == [(1, 3), (2, 3), (3, 3)]
    assert [json.loads(line)["id"] for line in command("sessions", "--json", "-C", "one").stdout.splitlines()] == [
        first.id
    ]
    assert "1 messages  Hello there" in command("sessions").stdout

    (agent_dir / "settings.json").write_text(json.dumps({"sessionDir": str(tmp_path / "moved")}))
    write(HEADER, name=SessionFile.create("one").path.with_name("older.jsonl"))
    assert [info.id == "talk" for info in list_sessions()] == [False, True]


def test_show(forked):
    assert command("show", forked).stdout.splitlines() == [
        "Session talk  /project",
        "* a user: Start here",
        "  ├─ b [tried] user: Left \\x1b[31m",
        "  │  c user: Further",
        "* └─ d user: Right",
        "*    e label: tried",
    ]
    lines = command("show", forked, "--json").stdout.splitlines()
    assert [json.loads(line) for line in lines] == SessionFile(forked).context().messages
    missing = command("show", "gone.jsonl")
    assert missing.exit_code == 2 and "gone.jsonl" in missing.stderr
