import pytest

import hagicode
from hagicode_testing import Call, Say


def test_rules_beat_permissions(fake_agent, tmp_path):
    prompt = fake_agent.script("Go.", Call("Bash", {"command": "rm x"}), Say("{result}"))
    result = hagicode.sync.run("fake", prompt, cwd=tmp_path, permissions="allow", rules={"deny": ["run(rm *)"]})
    assert "run(rm *)" in result.text


def test_a_budget_fails_the_turn(fake_agent, tmp_path):
    prompt = fake_agent.script("Go.", *[Call("Bash", {"command": "ls"})] * 3, Say("Done."))
    with pytest.raises(hagicode.TurnFailed) as failure:
        hagicode.sync.run("fake", prompt, cwd=tmp_path, rules="read-only", budget={"tool_calls": 2})
    assert failure.value.result.stop_reason == "budget"
