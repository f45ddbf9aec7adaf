import json
import os
import sys

import pytest


def test_a_broken_subcommand_breaks_nothing_else(spawn, plant):
    points = "[hagicode.commands]\nbad = raises:x\nodd = json:dumps\nrun = raises:x\n"
    plant(points, raises="raise RuntimeError('no luck')")
    listing, bad, run = spawn("--help"), spawn("bad", "--flag"), spawn("run", "puppet", "hi")
    lines = listing.communicate()[0].decode().splitlines()
    assert {"bad", "odd"} <= {line.split()[0] for line in lines if "Broken" in line}
    (line,) = bad.communicate()[1].decode().splitlines()
    assert bad.returncode == 2 and "The plugin bad (raises:x) does not load: RuntimeError: no luck" in line
    assert run.communicate()[0].splitlines() == [b"hi"]


def test_streams_that_are_closed_or_narrow(spawn):
    closed = spawn("run", "puppet", "hi", preexec_fn=lambda: os.close(1))
    narrow = spawn(
        "run", "puppet", "é", env={**os.environ, "PYTHONIOENCODING": "ascii"}, preexec_fn=lambda: os.close(2)
    )
    assert b"stdout is closed" in closed.communicate()[1] and closed.returncode == 2
    assert (narrow.communicate()[0], narrow.returncode) == (b"\\xe9\n", 0)


def test_a_misspelt_command(cli):
    done = cli("provders")
    assert done.exit_code == 2 and "Did you mean 'providers'?" in done.stderr


@pytest.mark.parametrize("args", [["demo"], ["run", "puppet", "hi", "--record=x"], ["check", "puppet", "--offline"]])
def test_the_missing_kit_is_named(cli, monkeypatch, args):
    monkeypatch.setitem(sys.modules, "hagicode_testing", None)
    done = cli(*args)
    assert done.exit_code == 2 and "hagicode-testing" in done.stderr


def test_providers_flags_another_version(cli):
    assert "installed 1.0.0\n" in cli("providers", "puppet").stdout
    shown = cli("providers", "puppet", env={"PUPPET_VERSION": "2.0"}).stdout
    assert "2.0, which differs from the tested 1.0.0" in shown
    assert all(text in shown for text in ("Only a stand-in.", "ask its maker", "picks its own ids", "permissions"))


def test_providers_lists_missing_and_broken_ones(cli, puppet, plant, tmp_path):
    plant("[hagicode.providers]\nwreck = no_such_module\n")
    puppet.changes["executables"] = ["no-such-program"]
    nothing = {"PATH": str(tmp_path), "HOME": str(tmp_path), "HAGICODE_HOME": str(tmp_path)}
    found = {row["name"]: row for row in json.loads(cli("providers", "--json", env=nothing).stdout)}
    assert (found["puppet"]["installed"], found["puppet"]["install"]) == (False, "ask its maker")
    assert "no_such_module" in found["wreck"]["error"]
    words = " ".join(cli("providers", env=nothing).stdout.split())
    assert "puppet not installed" in words and "wreck broken plugin" in words


@pytest.mark.real
@pytest.mark.smoke
def test_the_demo_needs_no_terminal_node_or_bubblewrap(spawn, tmp_path):
    demo = spawn("demo", env={"PATH": str(tmp_path), "HOME": str(tmp_path)})
    story = demo.communicate()[0].decode()
    assert demo.returncode == 0
    marks = ["scripted", "FAILED", "asks to use", "approves its own", "✓ OK", "the test passes", "hagicode run"]
    assert sorted(marks, key=story.index) == marks


@pytest.mark.real
@pytest.mark.parametrize(("typed", "status", "verdict"), [("y", 0, "test passes"), ("n", 1, "test still fails")])
def test_the_demo_asks_on_a_terminal(terminal, typed, status, verdict):
    screen = terminal("demo")
    screen.expect("Allow? [y/N]", last=True)
    screen.send(f"{typed}\r")
    assert screen.wait() == status and verdict in screen.text
    assert ("now follows the rule" in screen.text) is (typed == "y")
