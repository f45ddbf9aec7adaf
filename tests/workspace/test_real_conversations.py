"""Conversations on real CLIs that outlast whoever began them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import hagicode.sync
from hagicode_testing import Recall, Say

PROGRAM = Path(sys.executable).with_name("hagicode")
HEADLESS = {
    "claude-code": ["-p"],
    "codex": ["exec", "--skip-git-repo-check"],
    "copilot": ["-p"],
    "kimi": ["-p"],
    "opencode": ["run", "--standalone"],
    "pi": ["-p"],
}


@pytest.mark.real
@pytest.mark.parametrize("agent", HEADLESS, indirect=True)
def test_a_conversation_from_outside(agent):
    def run(*argv):
        how = {"cwd": agent.project, "env": agent.options()["env"], "stdin": subprocess.DEVNULL, "timeout": 60}
        done = subprocess.run(argv, capture_output=True, text=True, **how)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(agent.executable, *HEADLESS[agent.name], agent.script("word=heron", Say("Kept.")))
    flags = [f"--executable={agent.executable}", *(f"-o{k}={json.dumps(v)}" for k, v in agent.offline.options.items())]
    assert str(agent.project) in run(PROGRAM, "sessions", agent.name, "--json", *flags)
    asking = agent.script("Which?", Recall("(?<=word=)heron"))
    assert run(PROGRAM, "run", agent.name, "--continue", *flags, asking).strip() == "heron"


@pytest.mark.real
@pytest.mark.parametrize("agent", HEADLESS, indirect=True)
def test_a_new_pool_takes_up_a_key(agent, tmp_path):
    def ask(prompt):
        with (
            hagicode.sync.Pool(keys_file=tmp_path / "keys.db") as pool,
            pool.session(agent.name, key="chat", **agent.options()) as session,
        ):
            return session.run(prompt).text

    ask(agent.script("word=heron", Say("Kept.")))
    assert ask(agent.script("Which?", Recall("(?<=word=)heron"))) == "heron"
