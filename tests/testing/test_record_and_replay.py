import json
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

import hagicode
from hagicode.plugin import Command, Driver, End, Offline, Provider, hookimpl
from hagicode_testing import Recorder, Replay, Sandbox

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


def run(folder, plugin, prompt, **options):
    sandbox = Sandbox(Echo().describe_provider(), folder, "http://127.0.0.1:1")
    return hagicode.sync.run("echo", prompt, **sandbox.options(sys.executable, plugins=[Echo(), plugin], **options))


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
    with Replay(Path(__file__).with_name("stored") / "transcript-v1.jsonl") as replay:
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
