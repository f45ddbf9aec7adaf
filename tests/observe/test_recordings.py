"""Plays the recordings of the real interfaces to an observer, on their own clock."""

import functools
import gzip
import json
import re
from pathlib import Path

import pytest

from hagicode_observe import Observer, opencode, parse_hook

COMMANDS = ["claude", "codex", "gemini", "opencode1", "opencode"]
DONE, WAITING, RUNNING = "turn_complete_waiting", "waiting_for_user", "running"


@functools.cache
def recording(command):
    lines = gzip.decompress((Path(__file__).with_name("recordings") / f"{command}.jsonl.gz").read_bytes())
    return [json.loads(line) for line in lines.split(b"\n")]


def play(command, mode, *, without=None):
    """The changes with their times, and the last answer after each turn."""
    now, changes, answers = 0, [], []
    observer = Observer(
        command.rstrip("1"), lambda change: changes.append((now, change)), mode=mode, size=(100, 30), clock=lambda: now
    )
    for at, kind, data in recording(command):
        while observer.due <= at:
            now = observer.due
            observer.tick()
        now = at
        if kind == "output":
            observer.feed((re.sub(without, "", data) if without else data).encode())
        elif kind == "hook":
            observer.feed_hook(data)
        elif kind == "answer":
            answer = observer.last_answer  # Codex draws a blank after an emoji whose width is in doubt.
            answers.append(answer.replace("\ufe0f  ", "\ufe0f ") if answer and command == "codex" else answer)
        elif kind == "exit":
            observer.exited(data)
    return changes, answers


def recorded(command, kind):
    return [data for _, found, data in recording(command) if found == kind]


@pytest.mark.parametrize("mode", ["hybrid", "pty_fallback"])
@pytest.mark.parametrize("command", COMMANDS)
def test_each_state_comes_within_half_a_second_of_its_signal(command, mode, tour):
    changes, answers = play(command, mode)
    assert tour.course([change for _, change in changes]) == tour.states
    assert answers == recorded(command, "answer")
    detectors = {change.detector for _, change in changes if change.state == RUNNING}
    best = {"gemini": "title", "opencode1": "hook" if mode == "hybrid" else "screen"}.get(command, "status")
    assert detectors == {best}
    if best != "screen":
        assert max(tour.delays(recording(command), changes)) < 0.5


@pytest.mark.parametrize(
    ("command", "numbers"),
    [("claude", "7501"), ("codex", "7501"), *((name, "7501|0|2") for name in COMMANDS if name != "opencode1")],
)
def test_a_lesser_source_stands_in_for_a_missing_one(command, numbers, tour):
    changes, answers = play(command, "pty_fallback", without=rf"\x1b\](?:{numbers});[^\a\x1b]*(?:\a|\x1b\\)")
    assert tour.course([change for _, change in changes]) == tour.states
    assert answers == recorded(command, "answer")


@pytest.mark.parametrize("command", ["opencode1", "opencode"])
def test_opencode_events_alone_tell_everything(command, tour):
    changes, answers = play(command, "config")
    assert tour.course([change for _, change in changes]) == tour.states
    assert answers == recorded(command, "answer")
    assert {change.detector for _, change in changes} == {"hook", "process"}


@pytest.mark.parametrize(
    ("command", "endings"),
    [
        ("claude", [None, None, "turn_failed", None]),
        ("codex", [None, None, "interrupted", "interrupted", None]),
        ("gemini", [None, None, "turn_failed", None]),
    ],
)
def test_hooks_alone_tell_each_wait_and_the_endings_that_have_a_hook(command, endings):
    changes = [change for _, change in play(command, "config")[0]]
    assert [change.reason for change in changes if change.state == WAITING] == ["permission", "question", "permission"]
    assert [change.reason for change in changes if change.state == DONE] == endings
    assert {change.detector for change in changes} == {"hook", "process"}


@pytest.mark.parametrize("command", COMMANDS)
def test_recorded_payloads_parse_one_by_one(command):
    readings = [parse_hook(command.rstrip("1"), json.dumps(payload)) for payload in recorded(command, "hook")]
    found = {(reading.state, reading.reason) for reading in readings if reading}
    assert found >= {(RUNNING, None), (WAITING, "permission"), (WAITING, "question"), (DONE, None)}


@pytest.mark.parametrize("command", ["opencode1", "opencode"])
def test_a_captured_opencode_screen_never_gives_an_earlier_answer(command):
    screens = recorded(command, "screen")
    assert [opencode.screen_answer(screen) for screen in screens] == recorded(command, "answer")
    statuses = [opencode.screen_status(screen) for screen in screens]
    assert {status.state for status in statuses} == {DONE}
    assert [status.reason for status in statuses] == [None, None, "turn_failed", "interrupted", "interrupted", None]
    assert "scripted failure 400" in statuses[2].message


@pytest.mark.parametrize("command", COMMANDS)
def test_a_recording_holds_no_path_of_the_machine_that_made_it(command):
    assert not re.search(r"/root|/work|/tmp/(?!claude-|project/)|-clis/|not-a-key", json.dumps(recording(command)))
