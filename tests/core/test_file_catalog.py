"""A catalog over files of JSON lines, with no process."""

import json
import os

import pytest

import hagicode
from hagicode import InvalidOption, TextDelta, TurnFailed, UserMessage
from hagicode.plugin import FileCatalog, Provider, hookimpl


class Notes(FileCatalog):
    title_fields = {"named": "name", "guessed": "name"}

    def root(self):
        return self.home / "notes"

    def prompt_in(self, entry):
        return entry.get("prompt")

    def events(self, entries):
        for entry in self.last_branch(entries, "id", "parent"):
            yield UserMessage(entry["prompt"]) if "prompt" in entry else TextDelta(entry.get("say", ""))

    def portable(self, entries):
        return [entry for entry in entries if "grant" not in entry]

    def save(self, entries):
        self.files.create({"project/copy.jsonl": self.lines(entries)})
        return "copy"


class Plugin:
    @hookimpl
    def describe_provider(self):
        return Provider(name="notes", capabilities={"sessions", "history", "export"}, catalog=Notes)


@pytest.fixture
def options(tmp_path):
    (tmp_path / "notes/project").mkdir(parents=True)
    return {"env": {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}, "plugins": [Plugin()]}


@pytest.fixture
def write(tmp_path):
    def write(id, *entries, start=b"", newline=b"\n", end=b""):
        lines = b"".join(json.dumps(entry).encode() + newline for entry in entries)
        (path := tmp_path / f"notes/project/{id}.jsonl").write_bytes(start + lines + end)
        return path

    return write


def texts(id, options):
    return [event.text for event in hagicode.sync.history("notes", id, **options)]


@pytest.mark.parametrize(
    "how",
    [{"start": b"\xef\xbb\xbf"}, {"newline": b"\r\n"}, {"end": b'{"say": "\xe4\xbd'}, {"end": b"[" * 10**5}],
    ids=list("abcd"),
)
def test_a_file_as_it_is_really_saved(options, write, how):
    write("a", {"prompt": "Hi"}, {"say": "Hello"}, **how)
    assert texts("a", options) == ["Hi", "Hello"]
    assert [info.title for info in hagicode.sync.sessions("notes", **options)] == ["Hi"]


def test_turns_that_were_gone_back_over_are_left_out_and_parallel_calls_are_not(options, write):
    entries = [
        {"id": "1", "parent": None, "prompt": "first"},
        {"id": "2", "parent": "1", "say": "one call"},
        {"id": "3", "parent": "1", "say": "another"},
        {"id": "4", "parent": "3", "prompt": "regretted"},
        {"id": "5", "parent": "4", "say": "gone"},
        {"id": "6", "parent": "3", "prompt": "second"},
        {"id": "7", "parent": None, "say": "compacted"},
        {"id": "8", "parent": "a line that was lost", "prompt": "third"},
    ]
    write("a", *entries)
    assert texts("a", options) == ["first", "one call", "another", "second", "compacted", "third"]
    write("a", *entries, {"id": "9", "parent": "5", "prompt": "back again"})
    assert texts("a", options) == ["first", "one call", "another", "regretted", "gone", "back again"]


def test_the_best_and_latest_title_wins_and_a_file_without_a_prompt_is_none(options, write):
    titles = [{"type": type, "name": name} for type, name in [("named", "Old"), ("named", "New"), ("guessed", "No")]]
    os.utime(write("a", {"prompt": "Hi"}, {"say": "x" * 10**6}, *titles, {"say": "named"}), (0, 1000))
    write("b", {"cwd": "/there"}, {"prompt": "Plain"})
    write("c", {"say": "Nobody asked"})
    listed = hagicode.sync.sessions("notes", **options)
    assert [(info.id, info.title, info.cwd) for info in listed] == [("b", "Plain", "/there"), ("a", "New", None)]


@pytest.mark.parametrize("id", ["*", "[a]", "../project/a", "a/"])
def test_an_id_is_no_pattern_and_no_path(options, write, id):
    write("a", {"prompt": "Hi"})
    with pytest.raises(TurnFailed, match="session_not_found"):
        texts(id, options)


def test_a_copy_has_no_grant_and_no_torn_line(options, write, tmp_path):
    write("a", {"prompt": "Hi"}, {"grant": "everything"}, end=b'{"say')
    assert hagicode.sync.import_session(hagicode.sync.export_session("notes", "a", **options), **options) == "copy"
    assert (tmp_path / "notes/project/copy.jsonl").read_text() == '{"prompt":"Hi"}\n'
    write("b", {"say": "Nobody asked"})
    with pytest.raises(InvalidOption, match="no prompt"):
        hagicode.sync.import_session(hagicode.sync.export_session("notes", "b", **options), **options)
