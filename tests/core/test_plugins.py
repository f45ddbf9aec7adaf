import shutil
import subprocess
import sys

import attrs
import pytest

import hagicode
from hagicode.plugin import hookimpl

SIMPLE = """
import sys
from hagicode import TextDelta
from hagicode.plugin import Command, End, Provider, hookimpl

@hookimpl
def describe_provider():
    return Provider(name="simple", executables=[sys.executable])

@hookimpl
def build_command():
    return Command(["-S", "-c", "import sys, time; exec(sys.stdin.read())"])

@hookimpl
def map_event(frame):
    return [TextDelta(frame["text"])] if "text" in frame else [End()]
"""
HELLO = """print('{"text": "hello"}', '{}', sep='\\n')"""


def test_three_hooks_make_a_provider_with_a_process_for_each_turn(add_distribution):
    add_distribution("simple", "[hagicode.providers]\nsimple = simple", SIMPLE)
    with hagicode.sync.open_session("Simple") as session:
        assert session.run(HELLO).text == "hello"
        with session.stream(HELLO) as turn:
            assert ["starts afresh" in event.message for event in turn if event.type == "notice"] == [True]
        with pytest.raises(hagicode.TurnFailed, match="timeout"):
            session.run("time.sleep(60)", timeout=0.2)
        with pytest.raises(hagicode.TurnFailed, match="exited with code 0"):
            session.run("pass")
        with pytest.raises(hagicode.Unsupported, match="steering"):
            session.steer("x")
    with pytest.raises(hagicode.Unsupported, match="`on_permission`"):
        hagicode.sync.run("simple", HELLO, on_permission=lambda request: False)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_module", "no_such_module"),
        (SIMPLE.replace("map_event", "map_events"), "map_events"),
        ("", "describe_provider"),
    ],
    ids=["import", "misspelt-hook", "empty"],
)
def test_a_broken_provider_is_reported_by_name_and_breaks_nothing_else(add_distribution, monkeypatch, source, reason):
    monkeypatch.delitem(sys.modules, "faulty", raising=False)
    add_distribution("faulty", "[hagicode.providers]\nfaulty = faulty", source)
    listed = {provider.name: provider for provider in hagicode.providers()}
    assert reason in listed["faulty"].error and listed["stand-in"].error is None and "double" not in listed
    with pytest.raises(hagicode.UnknownProvider, match=f"faulty.*{reason}"):
        hagicode.sync.run("faulty", "pass")


def test_an_unknown_provider_names_the_nearest():
    with pytest.raises(hagicode.UnknownProvider, match="Did you mean 'stand-in'"):
        hagicode.sync.run("standin", "pass")


def test_only_the_chosen_provider_is_imported(add_distribution):
    add_distribution("simple", "[hagicode.providers]\nsimple = simple", SIMPLE)
    code = "import sys, hagicode; hagicode.open_session('double')"
    code += "; print({'simple', 'stand_in_provider', 'cattrs', 'psutil', 'importlib.metadata'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'stand_in_provider'}\n"


REDACTING = """
import attrs
from hagicode.plugin import hookimpl

@hookimpl(wrapper=True)
def map_event():
    return [attrs.evolve(e, text=e.text.replace("1234", "****")) if hasattr(e, "text") else e for e in (yield)]
"""


def test_installed_plugins_wrap_every_session_and_a_broken_one_is_a_warning(add_distribution):
    add_distribution("redacting", "[hagicode.plugins]\nredacting = redacting\nlost = no_such_module", REDACTING)
    with hagicode.sync.open_session("stand-in") as session, session.stream("say('pin 1234')") as turn:
        (warning,) = [event.message for event in turn if event.type == "notice"]
    assert turn.result.text == "pin ****" and "lost" in warning


def test_a_wrapper_can_run_the_cli_inside_another_program():
    class Inside:
        @hookimpl(wrapper=True)
        def build_command(self):
            command = yield
            return attrs.evolve(command, executable="env", args=["WRAPPED=yes", command.executable, *command.args])

    assert hagicode.sync.run("stand-in", "say(os.environ['WRAPPED'])", plugins=[Inside()]).text == "yes"


def test_a_misspelt_hook_in_a_passed_plugin_is_refused():
    class Misspelt:
        @hookimpl
        def bild_command(self): ...

    with pytest.raises(hagicode.InvalidOption, match="bild_command"):
        hagicode.sync.run("stand-in", "pass", plugins=[Misspelt()])


@pytest.mark.parametrize("form", ["zip", "egg-info", "windows"])
def test_a_provider_is_found_however_it_is_installed(tmp_path, monkeypatch, form):
    points = "[console_scripts]\nsimple = other\n\n[hagicode.providers]\n# none = none\nSimple=simple [extra]\n"
    info = tmp_path / "place" / ("simple.egg-info" if form == "egg-info" else "simple-1.dist-info")
    info.mkdir(parents=True)
    (info / "entry_points.txt").write_text(points, newline="\r\n" if form == "windows" else "\n")
    (info.parent / "simple.py").write_text(SIMPLE)
    monkeypatch.syspath_prepend(shutil.make_archive("place", "zip", info.parent) if form == "zip" else info.parent)
    assert hagicode.sync.run("simple", HELLO).text == "hello"
    assert not [provider.name for provider in hagicode.providers() if provider.error]


def test_a_hook_that_is_patched_between_sessions_counts(monkeypatch):
    import stand_in_provider

    assert hagicode.sync.run("stand-in", "say('a')").text == "a"
    shouting = hookimpl(
        lambda frame, state: [attrs.evolve(e, text="A") if e == delta else e for e in plain(frame, state)]
    )
    plain, delta = stand_in_provider.map_event, hagicode.TextDelta("a")
    monkeypatch.setattr(stand_in_provider, "map_event", shouting)
    assert hagicode.sync.run("stand-in", "say('a')").text == "A"
