import json
import os

import pytest

import hagicode

CALL = {"type": "tool.call", "id": "c", "name": "Bash", "kind": "execute", "input": {"command": "bash -lc 'ls -l'"}}
RESULT = {"type": "tool.completed", "id": "c", "output": "first\nlast\n"}
REQUEST = {"type": "permission.request", "id": "r", "tool_call_id": None, "tool": "Bash"}
QUESTION = {"type": "question.request", "id": "q", "questions": [{"text": "Why?"}]}


def steps(*items):
    return json.dumps(items)


def test_speech_goes_to_stdout_and_progress_to_stderr(cli):
    done = cli("run", "puppet", steps("Looking", ".", CALL, RESULT, "Found ", "it."))
    assert (done.exit_code, done.stdout) == (0, "Looking.\nFound it.\n")
    call, result, summary = done.stderr.splitlines()
    assert (call, result) == ("● Bash ls -l", "  ✓ last")
    assert summary.endswith("tokens: 1,200 in, 7 out · $0.5000 · session s-1")


def test_final_leaves_out_what_was_said_on_the_way(cli):
    assert cli("run", "puppet", "--final", steps("Looking.", CALL, RESULT, "Found it.")).stdout == "Found it.\n"


def test_json_is_one_event_a_line(cli):
    done = cli("run", "puppet", "--json", steps("Hi \x1b\u2028", CALL, RESULT))
    events = [hagicode.event_from_json(line) for line in done.stdout.splitlines()]
    assert [event.type for event in events] == [
        *("session.started", "text.delta", "tool.call", "tool.completed", "turn.ended")
    ]
    assert (events[1].text, done.stderr) == ("Hi \x1b\u2028", "")


def test_an_agents_text_is_neither_markup_nor_escapes(cli):
    nasty = "[red]:smile:[/x] \x1b]0;title\x07"
    call = {**CALL, "name": nasty, "input": {"x": nasty}}
    notice = {"type": "notice", "kind": "warning", "message": nasty}
    done = cli("run", "puppet", steps(nasty, "a\r", "\nb", call, {**RESULT, "output": nasty}, notice))
    shown = r"[red]:smile:[/x] \x1b]0;title\x07"
    assert done.stdout == f"{shown}a\nb\n"
    assert done.stderr.count(shown) == 3 and "Warning: [red]:smile:[/x]" in done.stderr and "\x1b" not in done.stderr


def test_prompts_from_stdin_and_after_two_dashes(cli):
    assert cli("run", "puppet", "-", input="\ufeff你好 🎉\n".encode()).stdout == "你好 🎉\n"
    assert cli("run", "puppet", "--", "--version").stdout == "--version\n"


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_without_a_terminal_requests_are_refused(cli, flags):
    done = cli("run", "puppet", steps(REQUEST, QUESTION), *flags)
    assert "answer=Deny" in done.stdout and "answer=None" in done.stdout
    assert "Denied Bash" in done.stderr and "--permissions allow" in done.stderr
    assert "Declined a question" in done.stderr


def test_permissions_allow(cli):
    assert cli("run", "puppet", steps(REQUEST), "--permissions", "ALLOW").stdout == "answer=Allow\n"


def test_a_failed_turn_exits_1(cli):
    done = cli("run", "puppet", steps({"fail": "auth"}))
    assert (done.exit_code, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: auth: It went wrong. Log in")


@pytest.mark.parametrize(
    ("flags", "kind"), [(["--arg=--die"], "crashed"), (["--arg=--hang", "--timeout=.2"], "timeout")]
)
def test_a_failed_start_ends_with_an_event(cli, flags, kind):
    done = cli("run", "puppet", "hi", "--json", *flags)
    assert (done.exit_code, hagicode.event_from_json(done.stdout).result.error.kind) == (1, kind)


def test_a_timeout_says_how_to_resume(cli):
    done = cli("run", "puppet", steps({"sleep": 60}), "-o", "timeout=.2", "-o", "api_key=sk-hidden", "-m", "a b")
    assert done.exit_code == 1 and "sk-hidden" not in done.stderr
    assert "hagicode run puppet --resume s-1 -m 'a b' 'Go on.'  # and the same -o" in done.stderr


def test_schema(cli, tmp_path):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    (tmp_path / "schema.json").write_text(json.dumps(schema, indent=1), encoding="utf-8-sig", newline="\r\n")
    done = cli("run", "puppet", "--schema", "schema.json", steps("Counting.", CALL, RESULT, '{"n":   3}'))
    assert (done.exit_code, done.stdout) == (0, '{"n": 3}\n')
    done = cli("run", "puppet", "--schema", "schema.json", steps('{"n": "three"}'))
    assert (done.exit_code, done.stdout) == (1, "") and "invalid_output" in done.stderr


def test_record_leaves_out_keys(cli, tmp_path):
    assert cli("run", "puppet", "use sk-hidden", "-o", "api_key=sk-hidden", "--record", "t.jsonl").exit_code == 0
    recorded = (tmp_path / "t.jsonl").read_text()
    assert "use <secret>" in recorded and "sk-hidden" not in recorded


def test_settings_take_their_types_from_the_options_class(cli, puppet):
    settings = [
        *("loud=Yes", "turns=none", "mood=WILD", "folders=a,b", 'folders=["c"]', "idle-timeout=2.5", "api_key=007"),
        *("env.A=x=y", "env=B=2", 'env={"C": null}', 'mcp_servers.db={"command": "serve"}', "extra_args=-x"),
    ]
    flags = [word for setting in settings for word in ("-o", setting)]
    assert cli("run", "puppet", "hi", *flags, "--arg", "-y", "--timeout", "40").exit_code == 0
    got = puppet.seen[-1]
    assert (got.loud, got.turns, got.mood, got.folders, got.api_key) == (True, None, "wild", ("a,b", "c"), "007")
    assert (got.env, got.mcp_servers["db"].command) == ({"A": "x=y", "B": "2", "C": None}, "serve")
    assert (got.extra_args, got.idle_timeout, got.timeout, got.start_timeout) == (("-x", "-y"), 2.5, 40, 40)


def test_help_lists_the_providers_options(cli):
    words = " ".join(cli("run", "puppet", "--help").stdout.split())
    assert "mood=calm|wild The mood. Default: calm." in words and "on_permission" not in words


@pytest.mark.parametrize(
    ("args", "remedy"),
    [
        (["pupet", "hi"], "Did you mean 'puppet'?"),
        (["puppet", "hi", "--modle", "x"], "--model"),
        (["puppet", "- a list"], "goes after `--`"),
        (["puppet"], "PROMPT"),
        (["puppet", " "], "prompt is empty"),
        (["puppet", "-"], "not UTF-8"),
        (["puppet", "hi", "-o", "lodu=1"], "Did you mean 'loud'?"),
        (["puppet", "hi", "-o", "sk-hidden"], "KEY=VALUE"),
        (["puppet", "hi", "-o", "turns=sk-hidden"], "whole number"),
        (["puppet", "hi", "-o", "mood=odd"], "calm, wild"),
        (["puppet", "hi", "-o", "env={sk-hidden"], "not valid JSON"),
        (["puppet", "hi", "-o", "tools=f"], "only in the library"),
        (["puppet", "hi", "-o", "model=a", "-m", "b"], "disagree"),
        (["puppet", "hi", "-o", "session_id=a"], "picks its own ids"),
        (["puppet", "hi", "--timeout", "0"], "positive"),
        (["puppet", "hi", "--executable", "./nothing"], "was not found"),
        (["puppet", "hi", "-C", "nowhere"], "does not exist"),
        (["puppet", "hi", "--image", "none.png"], "cannot be read"),
        (["puppet", "hi", "--schema", "none.json"], "cannot be read"),
        (["puppet", "hi", "--schema", __file__], "not valid JSON"),
    ],
)
def test_wrong_use_is_one_line_and_status_2(cli, args, remedy):
    done = cli("run", *args, input=b"\xff")
    (line,) = done.stderr.splitlines()
    assert (done.exit_code, done.stdout) == (2, "") and remedy in line and "sk-hidden" not in line


def test_piped_chat_takes_a_prompt_a_line(spawn):
    chat = spawn("chat", "puppet")
    out, err = chat.communicate(b"one\r\n\n" + steps({"fail": "model"}).encode() + b"\n")
    assert (chat.returncode, out) == (1, f"one{os.linesep}".encode())
    assert b"It went wrong" in err and b"hagicode chat puppet --resume s-1" in err


def test_a_reply_that_starts_again_is_marked_and_left_out_of_the_final_answer(cli):
    prompt = steps("It is safe to", {"type": "text.discarded", "text": "It is safe to"}, "Keep it.")
    done = cli("run", "puppet", prompt)
    assert done.stdout == "It is safe to\nKeep it.\n" and "Disregard: It is safe to" in done.stderr
    assert cli("run", "puppet", "--final", prompt).stdout == "Keep it.\n"


def test_a_plugins_option_has_help_and_a_key(cli, plant):
    import puppet_plugin

    source = "from hagicode.plugin import *\n@hookimpl\n"
    source += "def describe_options(): return [PluginOption('walls', int, 'How many walls.')]"
    plant("[hagicode.options]\nwalls = walling", walling=source)
    assert "walls=INTEGER" in cli("run", "puppet", "--help").stdout
    assert cli("run", "puppet", "-o", "walls=4", "Hi").exit_code == 0
    assert puppet_plugin.seen[-1].plugin_options == {"walls": 4}
