import json
import subprocess
import sys
import uuid
from pathlib import Path

import attrs
import pytest

import hagicode
from hagicode.plugin import Command, Driver, End, Offline, Provider, hookimpl
from hagicode_testing import Recorder, Replay, Sandbox

STORED = Path(__file__).with_name("stored") / "transcript-v1.jsonl"
ECHO = """
import json, os, sys
for line in sys.stdin:
    print("key is", os.environ["ECHO_API_KEY"], file=sys.stderr, flush=True)
    said = f"{json.loads(line)['text']} in {os.getcwd()} of {os.environ['HOME']}"
    settings = {"apiKey": open("../.echo/config").read()}
    print(json.dumps({"text": said, "settings": settings, "env": sorted(os.environ)}), flush=True)
"""


class EchoDriver(Driver):
    async def prompt(self, prompt):
        self.wire.send({"text": prompt.text})


class Echo:
    @hookimpl
    def describe_provider(self):
        offline = Offline(env={"ECHO_API_KEY": "very-secret"}, files={".echo/config": "from-its-own-file"})
        return Provider(name="echo", driver=EchoDriver, offline=lambda url, home: offline)

    @hookimpl
    def build_command(self, options):
        return Command(["-S", "-c", ECHO, *options.extra_args])

    @hookimpl
    def map_event(self, frame):
        return [hagicode.TextDelta(frame["text"]), End()]


def run(folder, plugin, prompt, provider=None, **options):
    sandbox = Sandbox(Echo().describe_provider(), folder, "http://127.0.0.1:1")
    plugins = [provider or Echo(), plugin]
    return hagicode.sync.run("echo", prompt, **sandbox.options(sys.executable, plugins=plugins, **options))


@pytest.fixture
def transcript(tmp_path, monkeypatch):
    monkeypatch.setenv("OF_THE_HOST", "1")
    run(tmp_path / "first", Recorder(tmp_path / "t.jsonl"), f"id {uuid.uuid4()}")
    return tmp_path / "t.jsonl"


def test_a_recording_holds_no_key_path_or_variable_of_the_host(transcript, tmp_path):
    text = transcript.read_text()
    assert json.loads(text.splitlines()[0]) == {"format": "hagicode-transcript", "version": 1, "provider": "echo"}
    assert "in <cwd> of <home>" in text and "key is <secret>" in text
    assert not any(word in text for word in (str(tmp_path), "very-secret", "from-its-own-file", "OF_THE_HOST"))


@pytest.mark.parametrize("saved", [lambda data: data, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n")])
def test_a_replay_fills_in_this_runs_paths_and_ids(transcript, tmp_path, saved):
    transcript.write_bytes(saved(transcript.read_bytes()))
    prompt, home = f"id {uuid.uuid4()}", tmp_path / "second/home"
    with Replay(transcript) as replay:
        assert run(tmp_path / "second", replay, prompt).text == f"{prompt} in {home / 'project'} of {home}"


@pytest.mark.parametrize(
    ("prompt", "options", "complaint"),
    [
        ("other words", {}, "the host sent.*other words"),
        (f"id {uuid.uuid4()}", {"extra_args": ["-x"]}, "the arguments were"),
    ],
    ids=["frame", "arguments"],
)
def test_a_replay_fails_when_the_host_does_something_else(transcript, tmp_path, prompt, options, complaint):
    with (
        pytest.raises(AssertionError, match=complaint),
        Replay(transcript) as replay,
        pytest.raises(hagicode.TurnFailed),
    ):
        run(tmp_path, replay, prompt, **options)


def test_a_replay_that_was_not_used_fails(transcript):
    with pytest.raises(AssertionError, match="but 0 started"), Replay(transcript):
        pass


def test_a_stored_transcript_of_format_1_still_plays(tmp_path):
    with Replay(STORED) as replay:
        assert run(tmp_path, replay, "Hello").text.startswith(f"Hello in {tmp_path}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not a hagicode transcript"),
        ("{}\n{", "line 2"),
        ('{"format": "hagicode-transcript", "version": 2}', "Upgrade"),
    ],
)
def test_a_bad_transcript_names_the_cause(tmp_path, content, cause):
    (tmp_path / "t").write_text(content)
    with pytest.raises(hagicode.InvalidOption, match=cause):
        Replay(tmp_path / "t")


def test_isolate_leaves_only_loopback_or_says_that_it_cannot():
    code = "import socket, sys; socket.create_server(('127.0.0.1', 0)); print(*socket.if_nameindex()); sys.exit(3)"
    done = subprocess.run(
        [sys.executable, "-m", "hagicode_testing.isolate", sys.executable, "-c", code], capture_output=True, text=True
    )
    assert done.returncode == 3
    assert "allows no network namespace" in done.stderr or "eth" not in done.stdout


class LaterRelease(Echo):
    """Has an argument and a field of its own more, and a new word for what it sends."""

    def __init__(self, key="text"):
        self.key = key

    @hookimpl
    def describe_provider(self):
        key = self.key

        class Later(Driver):
            async def prompt(self, prompt):
                self.wire.send({key: prompt.text, "options": {"model": self.options.model, "new": True}})

        def upgrade(entries):
            return [{**e, "data": {key: e["data"]["text"]}} if e["dir"] == "in" else e for e in entries]

        changes = {"driver": Later, "capabilities": {"model"}, "upgrade_recording": upgrade}
        return attrs.evolve(super().describe_provider(), **changes)

    @hookimpl
    def build_command(self, options):
        return Command(["-S", "--new=1", "-c", ECHO, "--newer", *options.extra_args])


@pytest.mark.parametrize("key", ["text", "words"])
def test_a_stored_transcript_plays_on_a_provider_that_has_changed(tmp_path, key):
    with Replay(STORED) as replay:
        assert run(tmp_path, replay, "Hello", LaterRelease(key)).text.startswith("Hello in")


@pytest.mark.parametrize(("exact", "options"), [(True, {}), (False, {"model": "big"}), (False, {"extra_args": ["-x"]})])
def test_what_the_caller_adds_is_never_let_pass(tmp_path, exact, options):
    with (
        pytest.raises(AssertionError, match="instead of"),
        Replay(STORED, exact=exact) as replay,
        pytest.raises(hagicode.TurnFailed),
    ):
        run(tmp_path, replay, "Hello", LaterRelease(), **options)
