import sys
from pathlib import Path

import pytest

import hagicode
from hagicode import InvalidOption, McpServer, Options, Unsupported

STARTED = {"AT_START": "note('started')"}


@pytest.mark.parametrize(
    ("options", "error", "remedy"),
    [
        ({"modle": "m"}, InvalidOption, "Did you mean 'model'"),
        ({"zzz": 1}, InvalidOption, "It takes: cwd, model"),
        ({"permissions": "yolo"}, InvalidOption, "ask, edits, allow"),
        ({"timeout": 0}, InvalidOption, "positive"),
        ({"timeout": float("nan")}, InvalidOption, "positive"),
        ({"timeout": "5"}, InvalidOption, "a number"),
        ({"inherit_env": "false"}, InvalidOption, "bool"),
        ({"extra_args": "--flag"}, InvalidOption, "a list of text"),
        ({"extra_args": ["a\0"]}, InvalidOption, "embedded null"),
        ({"extra_args": ["x" * 300_000]}, InvalidOption, "too long"),
        ({"model": "--evil"}, InvalidOption, "dash"),
        ({"resume": ""}, InvalidOption, "empty"),
        ({"resume": "a", "session_id": "b"}, InvalidOption, "not both"),
        ({"cwd": "no/such"}, InvalidOption, "does not exist"),
        ({"on_permission": True}, InvalidOption, "a function"),
        ({"mcp_servers": {"s": {}}}, InvalidOption, "`command` or `url`"),
        ({"images": ["no.png"]}, InvalidOption, "cannot be read"),
        ({"images": [b"plain text"]}, InvalidOption, "not PNG"),
        ({"images": "one.png"}, InvalidOption, "a list"),
        ({"session_id": "x"}, Unsupported, "`session_id`"),
        ({"trust_project": False}, Unsupported, "`trust_project`"),
        ({"mcp_servers": {"s": {"command": "x"}}}, Unsupported, "`mcp_servers`"),
        ({"interpret": True}, Unsupported, "`interpret`"),
        ({"executable": "no-such-program"}, hagicode.ExecutableNotFound, "'no-such-program' was not found"),
    ],
)
def test_wrong_use_is_one_line_with_the_remedy_and_starts_nothing(options, error, remedy):
    with pytest.raises(error, match=remedy) as caught:
        hagicode.sync.run("stand-in", "pass", env=STARTED, **options)
    assert "\n" not in str(caught.value) and not Path("started").exists()


@pytest.mark.parametrize("options", [{"tools": [print]}, {"output": int}])
def test_tools_and_output_name_the_missing_package(options, monkeypatch, site):
    monkeypatch.setattr(sys, "path", [str(site), *(entry for entry in sys.path if "site-packages" not in entry)])
    with pytest.raises(Unsupported, match="Install hagicode-tools"):
        hagicode.sync.run("stand-in", "pass", **options)


@pytest.mark.parametrize("prompt", ["", " \n", b"bytes"])
def test_a_prompt_must_be_text(prompt):
    with pytest.raises(InvalidOption, match="prompt"):
        hagicode.sync.run("stand-in", prompt)


def test_values_are_taken_as_people_write_them():
    options = Options(permissions=" Edits", extra_args=[Path("a")], mcp_servers={"s": {"url": "http://127.0.0.1/"}})
    assert (options.permissions, options.extra_args) == ("edits", ("a",))
    assert options.mcp_servers == {"s": McpServer(url="http://127.0.0.1/", type="http")}


def test_a_typed_options_instance_names_its_provider_and_keywords_override_it():
    from stand_in_provider import StandInOptions

    options = StandInOptions(env={"A": "1"}, extra_args=["old"])
    assert hagicode.sync.run(options, "say([os.environ['A'], sys.argv[1]])", extra_args=["new"]).text == "['1', 'new']"
    with pytest.raises(InvalidOption, match="provider's name"):
        hagicode.sync.run(Options(), "pass")


def test_values_compare_hash_and_print_by_their_fields():
    delta = hagicode.TextDelta("a", parent_id="p")
    assert {delta, hagicode.TextDelta("a", parent_id="p")} == {delta}
    assert repr(delta) == "TextDelta(parent_id='p', text='a')"
    assert delta not in (hagicode.TextDelta("a"), hagicode.ThoughtDelta("a", parent_id="p"), "a")
    assert "hidden" not in repr(hagicode.Options(env={"A": "hidden"}, plugin_options={"a": "hidden"}))
    assert len({hagicode.Result(status="failed", extras={"a": 1}), hagicode.Result(status="failed")}) == 1
