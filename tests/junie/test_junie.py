"""What is particular to Junie. None of this is run against the real one."""

import pytest

import hagicode
from hagicode import InvalidOption, TurnFailed

PROVIDER = "junie"


def test_it_is_marked_as_not_run():
    described = next(provider for provider in hagicode.providers() if provider.name == PROVIDER)
    assert described.caveat.startswith("Not run against the real CLI")


def test_a_whole_conversation_with_the_official_agent(stand_in):
    stand_in.converse()


def test_its_options(stand_in, tmp_path):
    options = {"model": "custom:mine", "model_provider": "openai", "effort": "high", "auth_token": "a-key"}
    variables = {"JUNIE_API_KEY": "a-key", "JUNIE_HOME": str(tmp_path), "_JPACKAGE_LAUNCHER": None}
    report = stand_in.report(*variables, **options, junie_home=tmp_path, env={"_JPACKAGE_LAUNCHER": "1"})
    assert report["args"] == ["--acp=true", "--model=custom:mine", "--provider=openai", "--effort=high"]
    assert variables.items() <= report.items()


def test_a_listed_model_goes_over_the_protocol(stand_in):
    stand_in.play(session={"configOptions": [{"id": "model", "options": [{"value": "sonnet"}]}]})
    stand_in.run(model="sonnet")
    assert stand_in.params("session/set_config_option")[0]["value"] == "sonnet"


def test_a_load_that_finds_nothing(stand_in):
    stand_in.play(abilities={"loadSession": True})
    with pytest.raises(TurnFailed, match=r"^session_not_found"):
        stand_in.run(resume="unknown")


def test_brave_needs_allow(stand_in):
    stand_in.play()
    with pytest.raises(InvalidOption, match="permissions"):
        stand_in.run(extra_args=["--brave"])
    with pytest.raises(InvalidOption, match="no rules"):
        stand_in.run(extra_args=["--brave"], permissions="allow", ask_always=True)
    stand_in.run(extra_args=["--brave"], permissions="allow")
    assert stand_in.command.args == ["--acp=true", "--brave"]
