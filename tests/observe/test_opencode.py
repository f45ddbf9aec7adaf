"""The functions for hosts that own OpenCode's terminal. The screens here are written after recorded ones."""

import json
import subprocess
import textwrap

import pytest

from hagicode import InvalidOption
from hagicode_observe import opencode

PROMPT = "  ┃\n  ┃  say hello\n  ┃\n\n"
SUMMARY = "\n\n     ▣  Build · scripted · 207ms\n\n"
BOX = "  ┃\n  ┃\n  ┃  Build · scripted lab\n  ╹" + "▀" * 60 + "\n"
IDLE = BOX + "   ~/project        18  ctrl+p commands\n"
BUSY = BOX + "   ⬝⬝⬝■■  esc interrupt        18  ctrl+p commands\n"
TURN = PROMPT + "     Hello.\n\n       indented" + SUMMARY


@pytest.mark.parametrize(
    ("screen", "state", "answer"),
    [
        (IDLE, "ready", None),
        (TURN + IDLE, "turn_complete_waiting", "Hello.\n\n  indented"),
        (TURN.replace("207ms", "1m 8s") + IDLE, "turn_complete_waiting", "Hello.\n\n  indented"),
        (TURN + BUSY, "running", None),
        (TURN + PROMPT + IDLE, "ready", None),
        ("   ⬝⬝■■  esc interrupt\n" + TURN + IDLE, "turn_complete_waiting", "Hello.\n\n  indented"),
        (PROMPT + "     Thinking: hmm\n     more\n\n     Hi." + SUMMARY + IDLE, "turn_complete_waiting", None),
        (PROMPT + "     First.\n\n     → Read a.py\n\n     Hi." + SUMMARY + IDLE, "turn_complete_waiting", "Hi."),
        ("     the end of a long answer" + SUMMARY + IDLE, "turn_complete_waiting", None),
        (
            TURN + "  ┃  △ Permission required\n  ┃\n  ┃   Allow once   Allow always   Reject\n",
            "waiting_for_user",
            None,
        ),
        (TURN + "  ┃  ↑↓ select  enter submit  esc dismiss\n", "waiting_for_user", None),
        ("Welcome! Pick a theme.", "starting", None),
        ("", "starting", None),
    ],
)
def test_status_and_answer(screen, state, answer):
    coloured = "\ufeff" + "".join(f"\x1b[38;5;7m{row}\x1b[0m\r\n" for row in screen.split("\n"))
    for capture in (screen, coloured):
        assert (opencode.screen_status(capture).state, opencode.screen_answer(capture)) == (state, answer)


@pytest.mark.parametrize(
    "words", ["△ Permission required", "esc interrupt", "proceed? (y/n)", "enter submit  esc dismiss"]
)
def test_an_answer_may_quote_the_interface(words):
    assert opencode.screen_answer(f"{PROMPT}     {words}{SUMMARY}{IDLE}") == words


def on_screen(text):
    return PROMPT + textwrap.indent(text, " " * 5) + SUMMARY + IDLE


@pytest.mark.parametrize(
    "text", ["Plan:\n\n- Task — add tests\n- Ship it", "A\n\n- Subagent — b\n\nC", "A\n\n│ b\n\nC"]
)
def test_a_list_is_not_the_interface(text):
    assert opencode.screen_answer(on_screen(text)) == text


@pytest.mark.parametrize(
    "row",
    ["→ Read the docs", "✓ Task — done", "↳ so", "Thought: no", "Thinking: no", "▣ one", "- Thought: 5ms", "% of"],
)
@pytest.mark.parametrize("text", ["{}\n\nLast.", "First.\n\n{}\n\nLast.", "First.\n{}\nLast.", "First.\n\n{}"])
def test_a_row_in_doubt_gives_no_answer(text, row):
    assert opencode.screen_answer(on_screen(text.format(row))) is None


@pytest.mark.parametrize(
    "rows",
    [
        '→ Read c.py\n→ Read a b.py [limit=5]\n✱ Glob "*.py"',
        '✱ Grep "x"\n→ Skill "zz"',
        "→ Explored: 2 reads, 1 search",
        "✓ General Task — Look around\n  ↳ 719ms",
        "✓ General Subagent — Look around",
        "+ Thought: 55ms",
        "+ Thought · 62ms",
    ],
)
def test_the_answer_follows_the_last_call(rows):
    assert opencode.screen_answer(on_screen(f"First.\n\n{rows}\n\nHi.")) == "Hi."
    assert opencode.screen_answer(on_screen(f"First.\n{rows}\nHi.")) is None


@pytest.mark.parametrize("text", ["Plan:\n\n-\n-", "\n\n- Ship it", "Plan:\n\n"])
def test_a_screen_that_is_half_drawn_gives_no_answer(text):
    assert opencode.screen_answer(on_screen(text)) is None


def test_a_side_panel_is_no_part_of_the_answer():
    rows = (PROMPT + "     你好" + SUMMARY + IDLE).split("\n")
    wide = "\n".join(row.ljust(64 if "你" in row else 66) + "Context" for row in rows)
    assert opencode.screen_answer(wide) == "你好"


def test_launch_settings_of_each_line():
    first = opencode.launch_settings(1, agent="review", model="lab/big", config="a.json", config_dir="conf")
    assert first.args == ("--agent", "review", "--model", "lab/big")
    assert (first.env["OPENCODE_CONFIG"], first.env["OPENCODE_CONFIG_DIR"]) == ("a.json", "conf")
    assert first.env["OPENCODE_DISABLE_AUTOUPDATE"] == first.env["OPENCODE_DISABLE_MOUSE"] == "1"
    second = opencode.launch_settings(2, agent="review", model="lab/big")
    assert second.args == ("--standalone",)
    assert json.loads(second.env["OPENCODE_CONFIG_CONTENT"]) == {"default_agent": "review", "model": "lab/big"}


def test_the_shell_command_keeps_text_as_text():
    line = opencode.launch_settings(1, agent="a; echo $(id)", config="it's here").shell_command("echo")
    assert subprocess.run(line, shell=True, capture_output=True, text=True).stdout == "--agent a; echo $(id)\n"


@pytest.mark.parametrize(("major", "agent"), [(3, "build"), (1, "--auto"), (1, "")])
def test_bad_launch_settings_are_refused(major, agent):
    with pytest.raises(InvalidOption):
        opencode.launch_settings(major, agent=agent)
