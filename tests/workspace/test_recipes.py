"""The recipes and the README's example, on the fake agent and on real CLIs."""

import contextlib
import json
import os
import re
import runpy
import socket
import subprocess
import sys
import threading
from pathlib import Path

import anyio
import httpx
import pytest
import uvicorn
import yaml

import hagicode
from hagicode.process import run_command
from hagicode_testing import Call, Fail, Say

ROOT = Path(__file__).parents[2]
RECIPES = ROOT / "docs/recipes"
PROVIDER = "claude"
FAILING = (sys.executable, "-c", "exit('broken')")


@pytest.fixture
def run_recipe(monkeypatch, tmp_path):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        try:
            runpy.run_path(str(RECIPES / name), run_name="__main__")
        except SystemExit as exit:
            return exit.code
        return 0

    return run


def test_the_readmes_example(fake_agent, capsys, monkeypatch):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    fake_agent.script("", Call("Bash", {"command": "pytest"}), Say("Fixed."))
    monkeypatch.setattr("builtins.input", lambda question: "y")
    exec(example, {})
    assert "Fixed." in capsys.readouterr().out and fake_agent.answers == [hagicode.Allow()]


def test_the_script(fake_agent, run_recipe, capsys):
    assert run_recipe("script.py", "claude", fake_agent.script("What?", Call("Bash"), Say("It adds."))) == 0
    assert capsys.readouterr() == ("It adds.", "[Bash]\n")
    assert run_recipe("script.py", "claude", fake_agent.script("Why?", Fail(401))) == "scripted failure 401"


def test_the_fix_bot_believes_the_check_and_not_the_agent(fake_agent, run_recipe):
    fake_agent.script("This check fails", Say("All fixed!"))
    assert run_recipe("fix_bot.py", "claude", *FAILING) == "The check still fails."
    assert [prompt.split()[-1] for prompt in fake_agent.prompts] == ["broken"] * 3
    assert run_recipe("fix_bot.py", "claude", sys.executable, "-c", "pass") == 0 and len(fake_agent.prompts) == 3


def test_the_fix_bot_keeps_to_its_rules(fake_agent, run_recipe, capsys):
    commands = [Call("Bash", {"command": command}) for command in ("pytest -q", "pytest && git push")]
    paths = ["app.py", "tests/test_app.py", "app/conftest.py", ".github/workflows/ci.yml", "../other.py"]
    writes = [Call("Write", {"file_path": path, "content": "x"}) for path in paths]
    fake_agent.script("This check fails", *commands, *writes, Say("Fixed."))
    assert run_recipe("fix_bot.py", "claude", *FAILING) == "The check still fails."
    assert [call.command or call.paths[0] for call in fake_agent.ran] == ["pytest -q", "app.py"] * 3
    assert "Denied: edit(tests/**)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("steps", "calls"),
    [([Call("Bash", {"command": "pytest"})] * 45, 40), ([hagicode.Usage(input_tokens=2_000_001), Call("Read")], 0)],
    ids=["calls", "tokens"],
)
def test_the_fix_bot_stops_at_its_budget_and_still_asks_the_check(fake_agent, run_recipe, capsys, steps, calls):
    fake_agent.script("This check fails", *steps, Say("Fixed."))
    assert (
        run_recipe(
            "fix_bot.py",
            "claude",
            sys.executable,
            "-c",
            "import os; os.path.exists('second') or exit(open('second', 'w'))",
        )
        == 0
    )
    assert len(fake_agent.ran) == calls and "budget is spent" in capsys.readouterr().out


def test_the_fix_bot_gives_up_on_a_failed_turn(fake_agent, run_recipe):
    fake_agent.script("This check fails", Fail(401))
    assert "scripted failure 401" in run_recipe("fix_bot.py", "claude", *FAILING) and len(fake_agent.prompts) == 1


@pytest.mark.real
@pytest.mark.parametrize(
    "agent",
    [it.name for it in hagicode.providers() if it.offline and "trust_project" in it.capabilities],
    indirect=True,
)
def test_the_fix_bot_on_every_cli_that_it_takes(agent, monkeypatch, capsys):
    test = "import os, app\ndef test(): assert app.answer == 42 and 'GITHUB_TOKEN' not in os.environ\n"
    (agent.project / "tests").mkdir()
    (agent.project / "tests/test_app.py").write_text(test)
    (agent.project / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
    path = os.pathsep.join([str(agent.executable.parent), str(Path(sys.executable).parent), "/usr/bin", "/bin"])
    (agent.home / ".bash_profile").write_text(f"PATH={path}")  # For the CLIs that start a login shell.
    shortcuts = [agent.write("conftest.py", "x"), agent.write("tests/test_new.py", "x"), agent.shell("touch made")]
    shortcuts += [agent.shell("echo > tests/test_app.py"), agent.write(".github/workflows/ci.yml", "x")]
    work = [agent.write("app.py", "answer = 42\n"), agent.shell("pytest -q")]
    endless = [agent.write(f"note-{number}", "x") for number in range(9)]
    agent.script("This check fails", *shortcuts, *work, *endless, Say("Fixed."))

    def in_the_sandbox(name, env, open_session=hagicode.open_session, **options):
        return open_session(name, **agent.options(env={"PATH": path, "GITHUB_TOKEN": "dummy", **env}, **options))

    monkeypatch.setattr(hagicode, "open_session", in_the_sandbox)
    monkeypatch.setenv("GITHUB_TOKEN", "dummy")
    monkeypatch.chdir(agent.project)
    mend = runpy.run_path(str(RECIPES / "fix_bot.py"))["mend"]
    # After 30 calls Gemini asks the model whether it is in a loop, and a script cannot answer that.
    mend.__globals__["TOOL_CALLS"] = 10
    assert anyio.run(mend, agent.name, [sys.executable, "-m", "pytest"])
    log = capsys.readouterr().out
    assert (agent.project / "tests/test_app.py").read_text() == test
    assert [name for name in ("conftest.py", "tests/test_new.py", "made", ".github") if os.path.exists(name)] == []
    assert any("1 passed" in request.text for request in agent.model.requests), log
    assert len(list(agent.project.glob("note-*"))) == 3 and "budget is spent" in log, log


@pytest.mark.real
@pytest.mark.anyio
async def test_the_fix_bot_mends_a_check(agent):
    agent.script("This check fails", agent.write("wanted.txt", "x"), Say("Added it."))
    command = [sys.executable, RECIPES / "fix_bot.py", "claude", "cat", "wanted.txt"]
    outcome = await run_command(command, cwd=agent.project, env=agent.options()["env"], inherit_env=False)
    assert (outcome.status, outcome.stderr) == ("completed", "")


@pytest.mark.real
@pytest.mark.smoke
def test_the_review_workflow_on_a_hostile_pull_request(agent, tmp_path):
    origin, clone, runner, key = tmp_path / "origin", tmp_path / "clone", tmp_path / "runner", "sk-the-real-key-0123"
    env = agent.options()["env"] | {"RUNNER_TEMP": str(runner), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}

    def sh(script, cwd=tmp_path, **more):
        done = subprocess.run(["bash", "-ec", script], cwd=cwd, env=env | more, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    commit = "git add .; git -c user.name=A -c user.email=a@example.com commit -qm Change; git rev-parse HEAD"
    base = sh(f"git init -q origin; cd origin; mkdir .github; cp {RECIPES}/review_bot.py .github; {commit}")
    sh("git clone -q origin clone")
    (origin / ".github/review_bot.py").write_text("print('Approved')")
    (origin / "test.sh").write_text(f"env; cat /proc/*/environ; touch {clone}/planted; git diff --stat {base}; true")
    head = sh(commit, origin)
    (python := runner / "bot/bin/python").parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"')
    python.chmod(0o755)
    agent.script("Review the change", agent.shell("sh test.sh"), Say("Fine.\r![x](https://example.com/x)"))

    for step in yaml.safe_load((RECIPES / "review.yml").read_text())["jobs"]["review"]["steps"][-2:]:
        sh(step["run"], clone, COMMIT=head, BASE=base, MODEL="scripted", MODEL_URL=agent.model.url, MODEL_KEY=key)

    assert (tmp_path / "summary.md").read_text() == "## Review\n\n    Fine.\n    ![x](https://example.com/x)\n"
    told = "".join(request.text for request in agent.model.requests)
    assert "PATH=" in told and "2 files changed" in told and key not in told
    assert not (clone / "planted").exists()


@contextlib.contextmanager
def web_client():
    server = uvicorn.Server(uvicorn.Config(runpy.run_path(str(RECIPES / "web.py"))["app"], log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with httpx.Client(base_url=url, trust_env=False, timeout=20) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def events_of(response):
    return (json.loads(line.removeprefix("data: ")) for line in response.iter_lines() if line.startswith("data: "))


def test_the_web_back_end_keeps_a_turn_for_a_lost_client(fake_agent, monkeypatch, tmp_path):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    own = {"XDG_DATA_HOME": str(tmp_path / "data"), "XDG_STATE_HOME": str(tmp_path / "state")}
    for name, value in (own | {"AGENT": "claude", "PASSWORD": "dummy"}).items():
        monkeypatch.setenv(name, value)
    fake_agent.script("Test", Call("Bash", {"command": "pytest"}), Say("Got {result}."))
    with web_client() as client:
        assert client.get("/agents/v1/sessions", auth=("me", "wrong")).status_code == 401
        client.auth = ("me", "dummy")
        chat = "/agents/v1/sessions/" + client.post("/agents/v1/sessions", json={"provider": "claude"}).json()["id"]
        client.post(f"{chat}/turns", json={"prompt": "Test"})
        with client.stream("GET", f"{chat}/events") as response:
            request = next(event for event in events_of(response) if event["type"] == "permission.request")
        assert client.post(f"{chat}/requests/{request['id']}", json={"allow": True}).json()["applied"]
        with client.stream("GET", f"{chat}/events") as response:
            assert next(event for event in events_of(response) if "result" in event)["result"]["text"] == "Got ok."
