"""The emulator, the generic detectors and the payload functions, on made-up input."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hagicode import InvalidOption, UnknownProvider
from hagicode_observe import Observer, parse_hook

DONE, WAITING = "turn_complete_waiting", "waiting_for_user"


class Watcher:
    def __init__(self, agent="program", **options):
        self.now, self.changes = 0, []
        self.observer = Observer(agent, self.changes.append, clock=lambda: self.now, **options)

    def show(self, text):
        """Then lets time pass until nothing is pending."""
        self.observer.feed(text.replace("\n", "\r\n").encode())
        while self.observer.due < math.inf:
            self.now = self.observer.due
            self.observer.tick()
        return self.observer.current

    def hook(self, name, session="main", **fields):
        self.observer.feed_hook({"hook_event_name": name, "session_id": session, **fields})
        return self.observer.current


def status(record):
    return f"\x1b]7501;{record}\x1b\\"


@pytest.mark.parametrize("size", [1, 3, 4096])
@pytest.mark.parametrize(
    ("output", "screen"),
    [
        ("a\x1b[>4;?m\x1b[?4m\x1b[?6n\x1b[<1u\x1b[4:3m\x1b[2 qb", "ab"),
        ("a\x1bP+q4d73\x1b\\\x1b]22;x\x07\x1b_Gi=1\x1b\\b", "ab"),
        ("⚠️ 你好 नमस्ते", "⚠️ 你好 नमस्ते"),
        ("one\r\ntwo\x1b[S", "two"),
        ("main\x1b[?1049h\x1b[Hother\x1b[?1049l!", "main!"),
        ("working\r\x1b[Kidle", "idle"),
    ],
)
def test_the_screen_does_not_depend_on_chunking(output, screen, size):
    observer, data = Watcher().observer, output.encode()
    for start in range(0, len(data), size):
        observer.feed(data[start : start + size])
    assert observer.screen == screen


def test_an_endless_sequence_is_swallowed():
    observer = Watcher().observer
    for chunk in (b"a\x1b]52;", *[b"x" * 50_000] * 5, b"\x07b"):
        observer.feed(chunk)
    assert observer.screen == "ab"


_PIECES = [*"\x1b[];?\a\r\n\b\t你️ ❯›┃╹▀●│╭✦>", "\x1b[", "─" * 9, "1049", "99", "3", *"hlHJKLMPSTXr@d78c", "7501;state="]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(_PIECES), max_size=80), st.sampled_from(["claude", "codex", "gemini", "opencode", "x"]))
def test_no_output_breaks_an_observer(pieces, agent):
    watcher = Watcher(agent, size=(12, 5))
    watcher.show("".join(pieces))
    assert watcher.observer.screen.count("\n") < 5


def test_the_probe_is_always_answered_and_other_queries_on_request():
    observer = Watcher().observer
    assert observer.feed(b"\x1b]7501;?\x07\x1b[c\x1b[6n") == b"\x1b]7501;?\x07"
    assert observer.feed(b"ab\x1b[6n", answer_queries=True) == b"\x1b[1;3R"


def test_a_whole_turn_within_one_read_is_reported():
    watcher = Watcher()
    watcher.show(status("state=working") + status("state=blocked:kind=question:msg=V2hvPw") + status("state=error"))
    assert [(change.state, change.reason, change.message) for change in watcher.changes] == [
        ("running", None, None),
        (WAITING, "question", "Who?"),
        (DONE, "turn_failed", None),
    ]


def test_a_turn_too_short_for_a_working_status_is_reported():
    watcher = Watcher()
    watcher.show(status("state=idle") + "> ")
    watcher.now += 1
    watcher.show(status("state=done"))
    watcher.show("more output")
    assert [change.state for change in watcher.changes] == ["ready", "running", DONE]


def test_a_subagent_can_block_the_turn_but_not_end_it():
    watcher = Watcher()
    assert watcher.show(status("state=working") + status("state=done:id=a")).state == "running"
    assert watcher.show(status("state=blocked:kind=permission:id=b/c")).state == WAITING
    assert watcher.show(status("state=clear:id=b")).state == "running"


@pytest.mark.parametrize(
    ("output", "state", "detector"),
    [
        ("⠹ thinking", "running", "spinner"),
        ("⠹ thinking (esc to cancel, 2s)", "running", "spinner"),
        ("\x1b]0;⠹ busy\x07", "running", "title"),
        ("text", "running", "output"),
        ("Overwrite it? [y/N] ", WAITING, "prompt"),
        ("Allow/Deny: ", WAITING, "prompt"),
        ("May I have permission to write: ", WAITING, "keyword"),
        ("Done.\n", DONE, "keyword"),
        ("text\a", DONE, "bell"),
        ("It will ask: proceed? (y/n)\n> ", DONE, "prompt"),
        ("It will ask 'proceed? (y/n)' and go on\n", "running", "output"),
        ("⠹ esc to interrupt\nanswer\n> ", DONE, "prompt"),
    ],
)
def test_generic_detectors(output, state, detector):
    watcher = Watcher()
    assert watcher.show("> ").state == "ready"
    if state == DONE:
        assert watcher.show("go\nlet me see").state == "running"
    change = watcher.show(f"go\n{output}")
    assert (change.state, change.detector) == (state, detector)


def test_a_question_that_scrolls_by_is_no_wait():
    watcher = Watcher()
    watcher.observer.feed(b"proceed? (y/n)")
    watcher.now += 0.2
    watcher.observer.tick()
    watcher.show(" is what it asks\n> ")
    assert [change.state for change in watcher.changes] == ["ready"]


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode", "program"])
def test_an_unknown_first_screen_is_not_ready_whatever_the_status_says(agent):
    assert Watcher(agent).show(status("state=idle") + "\x1b]0;◇  Ready\aWelcome! Pick a theme.").state == "starting"


def test_a_nested_agent_does_not_end_the_turn():
    watcher = Watcher("claude", mode="config")
    watcher.hook("UserPromptSubmit")
    for name in ("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"):
        assert watcher.hook(name, "nested", last_assistant_message="inner").state == "running"
    assert watcher.hook("Stop", last_assistant_message="outer").state == DONE
    assert watcher.observer.last_answer == "outer"


def test_a_late_notification_changes_no_reason():
    watcher = Watcher("claude", mode="config")
    watcher.hook("UserPromptSubmit")
    watcher.hook("PermissionRequest", tool_name="AskUserQuestion")
    assert watcher.hook("Notification", notification_type="permission_prompt").reason == "question"
    watcher.hook("StopFailure", error="rate_limit")
    assert watcher.hook("Notification", notification_type="idle_prompt").reason == "turn_failed"


def test_opencode_is_not_done_while_a_background_subagent_works():
    watcher = Watcher("opencode", mode="config")
    for kind, session in [("started", "main"), ("created", "sub"), ("started", "sub"), ("succeeded", "main")]:
        name = "session.created" if kind == "created" else f"session.execution.{kind}"
        watcher.observer.feed_hook({"type": name, "data": {"sessionID": session, "parentID": "main"}})
    watcher.observer.feed_hook({"type": "session.execution.succeeded", "data": {"sessionID": "sub"}})
    assert [change.state for change in watcher.changes] == ["running"]


@pytest.mark.parametrize(
    ("agent", "payload", "expected"),
    [
        ("claude", {"notification_type": "permission_prompt"}, (WAITING, "permission")),
        ("claude", {"notification_type": "elicitation_dialog"}, (WAITING, "question")),
        ("Claude-Code", {"notification_type": "idle_prompt"}, (DONE, None)),
        ("claude", {"hook_event_name": "Stop", "background_tasks": [{"type": "subagent"}]}, ("running", None)),
        ("claude", {"hook_event_name": "Stop", "background_tasks": [{"type": "shell"}]}, (DONE, None)),
        ("claude", {"hook_event_name": "SessionEnd", "reason": "clear"}, ("ready", None)),
        ("claude", {"hook_event_name": "SomethingNew"}, None),
        ("codex", {"type": "agent-turn-complete"}, (DONE, None)),
        ("codex", {"type": "error"}, (DONE, "turn_failed")),
        (
            "codex",
            {"type": "agent-turn-complete", "input-messages": ["Generate a concise, single-line task title"]},
            None,
        ),
        ("gemini", {"notification_type": "ToolPermission"}, (WAITING, "permission")),
        ("opencode", {"type": "permission.asked"}, (WAITING, "permission")),
        ("opencode", {"type": "session.idle"}, (DONE, None)),
        ("opencode", {"type": "session.error"}, (DONE, "turn_failed")),
        ("opencode", {"type": ["x"], "properties": 3}, None),
    ],
)
def test_payloads(agent, payload, expected):
    for form in (payload, json.dumps(payload), json.dumps(payload).encode("utf-8-sig")):
        reading = parse_hook(agent, form)
        assert (reading and (reading.state, reading.reason)) == expected


def test_bad_payloads_and_names_are_refused():
    for payload in ("{", "[]", b"\xff"):
        with pytest.raises(InvalidOption, match="JSON"):
            parse_hook("claude", payload)
    with pytest.raises(UnknownProvider, match="clod"):
        parse_hook("clod", {})
