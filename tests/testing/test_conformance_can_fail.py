import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def run_suite(folder, *arguments, flaw=""):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=line", "-p", "no:hypothesispytest", *arguments]
    done = subprocess.run(command, cwd=folder, env={**os.environ, "FLAW": flaw}, capture_output=True, text=True)
    return done.returncode, done.stdout


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    shutil.copy(Path(__file__).with_name("sample_provider.py"), folder / "test_sample.py")
    code, output = run_suite(folder, "--real", "--record")
    assert code == 0, output
    return folder


def test_a_sound_provider_passes_on_its_recordings(recorded):
    code, output = run_suite(recorded, "-k", "asyncio")
    assert code == 0 and " passed" in output, output


@pytest.mark.parametrize(
    ("flags", "code", "outcome"), [([], 0, "4 skipped"), (["-o=hagicode_strict=1"], 1, "4 failed")]
)
def test_a_new_scenario_skips_until_it_is_recorded_unless_the_suite_is_strict(recorded, tmp_path, flags, code, outcome):
    shutil.copytree(recorded, tmp_path / "older", ignore=shutil.ignore_patterns("ending*"))
    scenario = "test_sample.py::TestSample::test_ending"
    exit_code, output = run_suite(tmp_path / "older", scenario, "-k", "asyncio", *flags)
    assert exit_code == code and outcome in output, output


@pytest.mark.parametrize(
    ("flaw", "scenario", "complaint"),
    [
        ("stutters", "test_text", "finale.One"),
        ("optimistic", "test_model_error", "'completed'"),
        ("drops", "test_unknown_frames_pass", "from_the_future"),
        ("trusting", "test_text", "map_event raised TypeError"),
        ("mistyped", "test_text", "wrong type"),
        ("overconfident", "test_ending", "'completed'"),
        ("boasts", "test_model", "does not exist"),
        ("drifts", "test_text", "the arguments were"),
    ],
)
def test_a_broken_provider_fails(recorded, flaw, scenario, complaint):
    code, output = run_suite(recorded, f"test_sample.py::TestSample::{scenario}", "-k", "asyncio", "-vv", flaw=flaw)
    assert code == 1 and complaint in output, output
