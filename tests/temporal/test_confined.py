"""A sandbox that the operator requires, or that a task asks for."""

import pytest

from hagicode_confine import probe
from hagicode_temporal import TurnRequest

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(bool(probe().problem), reason=str(probe().problem))]


@pytest.mark.parametrize(("required", "asked"), [(True, False), (False, True), (False, False)])
async def test_the_agent_and_the_check_are_confined(turn, tmp_path, required, asked):
    prompt, check = f"write('work.txt'); os.system('touch {tmp_path}/agent')", f"touch {tmp_path}/check; ls work.txt"
    outcome = await turn(prompt, {"confine": required, "checks": [check]}, check=check, confine=asked)
    assert outcome.report.check_passed and outcome.report.changes.files == 1
    assert [(tmp_path / name).exists() for name in ("agent", "check")] == [not (required or asked)] * 2


async def test_only_the_operator_grants(turn, tmp_path):
    (private := tmp_path / "private").touch()
    prompt, grants = f"say(os.path.exists('{private}'))", {"read": [str(private)]}
    assert (await turn(prompt, {"confine": True}, confine=grants)).report.text == "False"
    assert (await turn(prompt, {"confine": grants}, confine=True)).report.text == "True"


async def test_a_request_that_lost_its_sandbox_on_the_way_is_refused(turn):
    version = TurnRequest(provider="scribe", prompt="", repository="", commit="", confine=True).version
    report = (await turn("pass", version=version)).report
    assert report.error_kind == "refused" and "dropped this task's sandbox" in report.error
