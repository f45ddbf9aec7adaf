"""What is particular to Kiro CLI. None of this is run against the real one."""

import pytest

import hagicode
from hagicode import InvalidOption

PROVIDER = "kiro"


def test_it_is_marked_as_not_run():
    described = next(provider for provider in hagicode.providers() if provider.name == PROVIDER)
    assert described.caveat.startswith("Not run against the real CLI")


def test_a_whole_conversation_with_the_official_agent(stand_in):
    stand_in.converse()


def test_its_options(stand_in):
    options = {"agent": "-x", "engine": "v2", "effort": "high", "model": "large", "auth_token": "a-key"}
    report = stand_in.report("KIRO_API_KEY", **options)
    assert report["args"] == ["acp", "--agent=-x", "--agent-engine=v2", "--effort=high"]
    assert (report["model"], report["KIRO_API_KEY"]) == ("large", "a-key")


def test_a_login_by_a_call_of_the_callers_choice(stand_in):
    stand_in.play()
    stand_in.run(auth_method="token", bootstrap_method="_kiro/login")
    assert stand_in.params("_kiro/login") == [{"methodId": "token"}]
    with pytest.raises(InvalidOption, match="needs `auth_method`"):
        stand_in.run(bootstrap_method="_kiro/login")


@pytest.mark.parametrize("options", [{}, {"permissions": "allow", "ask_always": True}])
def test_trusting_all_tools_needs_allow_and_no_rules(stand_in, options):
    with pytest.raises(InvalidOption, match="permissions"):
        stand_in.run(extra_args=["--trust-all-tools"], **options)
