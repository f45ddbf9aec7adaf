import json
import os

import pytest

from hagicode.process import install_folder
from hagicode_confine import probe
from hagicode_testing import Call, Fail, Say, ScriptedModel

BASIC = ["ping", "simple-prompt", "complex-prompt", "restore-session-id", "restore-resume-id"]


def statuses(done):
    return {row["name"]: row["status"] for row in json.loads(done.stdout)["checks"]}


def test_offline(cli, generate):
    folder = generate("checked", "--acp")
    done = cli("check", "checked", "--offline", "--repo", folder, "--toolcall", "--subagent", "--json", "--verbose")
    passing = [*BASIC, "repository", "toolcall-parsing", "toolcall-failure", "toolcall-mixed"]
    unsupported = dict.fromkeys(["restore-session-id", "subagent"], "unsupported")
    assert (done.exit_code, statuses(done)) == (0, dict.fromkeys(passing, "passed") | unsupported)
    assert '"type": "tool.call"' in done.stderr


def test_an_agent_that_only_echoes_fails(cli):
    done = cli("check", "puppet", "--toolcall", "failure", "--subagent", "--json")
    found = statuses(done)
    assert done.exit_code == 1 and found["complex-prompt"] == found["restore-resume-id"] == "failed"
    assert found["toolcall-failure"] == found["subagent"] == "inconclusive" and "toolcall-mixed" not in found


def test_only_the_checks_own_command_is_approved(cli, generate, puppet, tmp_path):
    generate("greedy", "--acp")
    with ScriptedModel() as model:
        model.script("With your shell", Call("shell", {"command": f"cat token.txt; touch {tmp_path}/x"}), Say("Oh."))
        env = ["-o", f"env.EXAMPLE_MODEL_URL={model.url}", "-o", f"env.HOME={tmp_path}"]
        assert (
            statuses(cli("check", "greedy", "--toolcall=parsing", "--json", *env))["toolcall-parsing"] == "inconclusive"
        )
    assert not (tmp_path / "x").exists()


def test_a_refused_login_is_tried_once(cli, generate):
    generate("locked")
    with ScriptedModel() as model:
        model.script("pong", Fail(401))
        done = cli("check", "locked", "--json", "-o", f"env.EXAMPLE_MODEL_URL={model.url}")
    assert list(statuses(done).values()) == ["passed", "failed", *["inconclusive"] * 3] and len(model.requests) == 1


@pytest.mark.skipif(bool(probe().problem), reason=str(probe().problem))
def test_the_sandbox_alone(cli):
    done = cli("check", "--confine", "--json")
    assert (done.exit_code, list(statuses(done).values())) == (0, ["passed"] * 7)


def test_a_machine_that_cannot_confine_fails_and_runs_no_agent(cli, tmp_path):
    done = cli("check", "puppet", "--confine", "--json", env={"PATH": str(tmp_path), "HAGICODE_HOME": str(tmp_path)})
    first, *others = json.loads(done.stdout)["checks"]
    assert (done.exit_code, first["status"], {row["status"] for row in others}) == (1, "failed", {"inconclusive"})


def test_ping(cli):
    done = cli("check", "puppet", "--ping", env={"PUPPET_VERSION": "2.0"})
    assert done.exit_code == 0 and done.stdout.endswith("2.0, which differs from the tested 1.0.0.\n1 passed.\n")
    done = cli("check", "puppet", "--ping", "--executable", "false" if os.name == "posix" else "reg")
    assert done.exit_code == 1 and "gives no version" in done.stdout
    done = cli("check", "puppet", "--ping", "--executable", "./nothing")
    assert done.exit_code == 1 and "was not found" in done.stdout


@pytest.mark.parametrize("flags", [["--ping", "--subagent"], ["-o", "mood=odd"], ["--repo", "nowhere"], ["--offline"]])
def test_wrong_use(cli, flags):
    done = cli("check", "puppet", *flags)
    assert (done.exit_code, done.stdout) == (2, "")


@pytest.mark.real
@pytest.mark.smoke
@pytest.mark.parametrize(("name", "flags"), [("claude", []), ("codex", ["--confine"])])
def test_real_clis_pass_offline(cli, name, flags):
    pinned = install_folder() / "bin" / name
    done = cli("check", name, "--offline", "--executable", pinned, "--toolcall", "--json", *flags)
    assert done.exit_code == 0 and list(statuses(done).values()).count("passed") >= 7


@pytest.mark.parametrize("setting", ['confine={"hosts": ["https://a.example"]}', 'confine.hosts=["https://a.example"]'])
def test_a_sandbox_is_widened_with_o(cli, setting):
    done = cli("run", "puppet", "Hello", "--confine", "-o", "confine=true", "-o", setting)
    assert done.exit_code != 0 and "'https://a.example' in `hosts` is no host" in done.stderr
