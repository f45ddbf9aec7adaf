"""The matcher against real bash, on seeded random lines. Only stubs and a few launchers are on the PATH.

HAGICODE_TEST_LINES sets how many lines each test tries.
"""

import os
import random
import shlex
import shutil
import subprocess

import pytest

LINES = int(os.environ.get("HAGICODE_TEST_LINES", "1000"))
BASH = shutil.which("bash")
pytestmark = [pytest.mark.skipif(BASH is None, reason="needs bash"), pytest.mark.timeout(180 + LINES // 10)]

STUB = '#!/bin/sh\nIFS=,; printf "%s\\0" "${0##*/},$*${A+,A is set}" >> "$LOG"\n'
ALLOWED = {"allow": ["run(ok *)", "run(git status)", *(f"run({name} *)" for name in ("env", "bash", "eval", "xargs"))]}
DENIED = {"deny": ["run(bad *)", "run(git push *)"]}
# No piece can form a path outside the test's folder.
NOISE = [
    *" \t\n\r\v\f\u00a0\u2028\u3000\\'\"`$#;&|<>(){}[]*?!~=,-%2é\U0010ffff",
    *(
        "\\\n",
        " \\\n",
        "\n\\\n",
        "\\ ",
        "\\\\",
        "\\\r\n",
        "''",
        '""',
        "$'",
        '$"',
        "\\'",
        '\\"',
        "$(",
        "${",
        "$((",
        "))",
    ),
    *("$$", "$B", "${B}", "${B:-", "$[", "<(", ">(", "&&", "||", ";;", "|&", " #", " == ", " =~ ", "[[ ", " ]]", "[ "),
    *(">f", "2>&1", ">&", "&>", "<>", "{B}>", " >/dev/null ", "<<E\n", "<<'E'\n", "<<-E\n", "\nE\n", "\nE", "<<<"),
    *("bad", " bad ", ";bad", "\nbad\n", "$(bad)", "`bad`", "ok ", " push", "A=1 ", "time ", "coproc ", "{ ", "; }"),
]
WORDS = [
    "x",
    "-n",
    "push",
    "bad",
    "'a b'",
    '"a $B"',
    "'$(bad)'",
    '"\\$(bad)"',
    "'; bad'",
    "a\\;bad",
    "*",
    "{a,b}",
    "a#b",
]


def simple(pick, depth, programs):
    words = [pick.choice(programs)]
    for _ in range(pick.randrange(3)):
        if depth and pick.random() < 0.25:
            words.append(pick.choice(["$( {} )", '"a $( {} )"']).format(line(pick, depth - 1, programs)))
        else:
            words.append(pick.choice([*WORDS, "2>&1", ">/dev/null"]))
    return " ".join(words)


def line(pick, depth, programs):
    """Well formed. Stubs are reached in one of many ways."""
    if not depth or pick.random() < 0.3:
        return simple(pick, depth, programs)
    one, two = line(pick, depth - 1, programs), line(pick, depth - 1, programs)
    plain = simple(pick, 0, programs)
    forms = [f"{one}{joint}{two}" for joint in ("; ", " && ", " || ", " | ", "\n")]
    forms += [f"( {one} )", f"{{ {one}; }}", f"bash -c {shlex.quote(one)}", f"eval {shlex.quote(one)}"]
    forms += [f"env {plain}", f"xargs {plain}"]
    if "bad" in programs:
        forms += [f"if {one}; then {two}; fi", f"for B in 1; do {one}; done", f"A=1 {plain}", f"{plain} >f"]
        forms += [f"timeout 9 {plain}", f"( ok <<'E'\nbad\nE\n{one} )", "( ok <<E\n$B\nE\n)", f"B=$( {one} )"]
    return pick.choice(forms)


def garbled(pick, programs):
    text = line(pick, pick.randrange(3), programs).replace(">/dev/null", "\0")
    for _ in range(pick.randint(0, 3)):
        at = pick.randrange(len(text) + 1)
        text = text[:at] + pick.choice(NOISE).replace(">/dev/null", "\0") + text[at + (pick.random() < 0.3) :]
    return text.replace("\0", ">/dev/null ")


@pytest.fixture
def bash(puppet, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    for name in ("ok", "bad", "git"):
        (programs / name).write_text(STUB)
        (programs / name).chmod(0o755)
    for name in ("bash", "env", "xargs", "timeout"):
        (programs / name).symlink_to(shutil.which(name))

    def run(text):
        """The calls of stubs, and the files that were written. It waits for background commands too."""
        reader, writer = os.pipe()
        env = {"PATH": str(programs), "HOME": str(puppet.folder), "LOG": f"/dev/fd/{writer}", "FUNCNEST": "2"}
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen([BASH, "-c", "--", text], cwd=puppet.folder, env=env, pass_fds=[writer], **quiet):
            os.close(writer)
            with open(reader, "rb") as log:
                calls = log.read().decode(errors="replace").split("\0")[:-1]
        written = list(puppet.folder.iterdir())
        for path in written:
            path.unlink()
        return calls, written

    return run


def shortest(cases):
    return "\n".join(sorted(map(repr, cases), key=len)[:20])


def is_denied(call):
    return f"{call},".startswith(("bad,", "git,push,"))


def test_what_an_allow_rule_fits_runs_only_what_is_named_and_writes_nothing(puppet, bash):
    pick = random.Random(LINES)
    lines = [garbled(pick, ["ok", "ok", "ok", "git status"]) for _ in range(LINES)]
    fitting = [text for text, verdict in zip(lines, puppet.verdicts(ALLOWED, lines), strict=True) if verdict == "allow"]
    wrong = []
    for text in fitting:
        calls, written = bash(text)
        if written or any("A is set" in call or not (call.startswith("ok,") or call == "git,status") for call in calls):
            wrong.append((text, calls, written))
    assert not wrong, shortest(wrong)
    assert len(fitting) > LINES // 5


def test_what_a_deny_rule_lets_pass_runs_nothing_that_it_names(puppet, bash):
    pick = random.Random(LINES + 1)
    lines = [garbled(pick, ["ok", "ok", "ok", "bad", "git", "git push"]) for _ in range(LINES)]
    passing = [text for text, verdict in zip(lines, puppet.verdicts(DENIED, lines), strict=True) if verdict == "none"]
    assert not (wrong := [text for text in passing if any(map(is_denied, bash(text)[0]))]), shortest(wrong)
    assert len(passing) > LINES // 10


def test_a_deny_rule_finds_what_bash_ran(puppet, bash):
    """In a well-formed line, it does not merely suspect it."""
    pick = random.Random(LINES + 2)
    lines = [line(pick, 2, ["ok", "ok", "bad", "b'a'd", "git push", "git status"]) for _ in range(LINES // 5)]
    verdicts = dict(zip(lines, puppet.verdicts(DENIED, lines), strict=True))
    guilty = [text for text in lines if any(map(is_denied, bash(text)[0]))]
    assert not (wrong := [text for text in guilty if verdicts[text] != "deny"]), shortest(wrong)
    assert len(guilty) > LINES // 20
