"""The recipes and the README's example, on the fake agent and on the real Claude Code."""

import contextlib
import json
import re
import runpy
import socket
import sys
import threading
import time
from pathlib import Path

import httpx
import pytest
import uvicorn

import hagicode
from hagicode.process import run_command
from hagicode_testing import Call, Fail, Say

ROOT = Path(__file__).parents[2]
RECIPES = ROOT / "docs/recipes"
PROVIDER = "claude"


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
    assert run_recipe("fix_bot.py", "claude", "sh", "-c", "echo broken; exit 1") == "The check still fails."
    assert [prompt.split()[-1] for prompt in fake_agent.prompts] == ["broken"] * 3
    assert run_recipe("fix_bot.py", "claude", "true") == 0 and len(fake_agent.prompts) == 3


@pytest.mark.real
@pytest.mark.anyio
async def test_the_fix_bot_mends_a_check(agent):
    agent.script("This check fails", agent.write("wanted.txt", "x"), Say("Added it."))
    command = [sys.executable, RECIPES / "fix_bot.py", "claude", "cat", "wanted.txt"]
    outcome = await run_command(command, cwd=agent.project, env=agent.options()["env"], inherit_env=False)
    assert (outcome.status, outcome.stderr) == ("completed", "")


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
    return (json.loads(line.removeprefix("data: ")) for line in response.iter_lines() if line)


def test_the_web_back_end_streams_takes_approvals_and_stops_for_a_lost_client(fake_agent, monkeypatch):
    monkeypatch.setenv("AGENT", "claude")
    fake_agent.script("Test", Call("Bash", {"command": "pytest"}), Say("Got {result}."))
    fake_agent.script("Ramble", Say("on ", repeat=600, delay=0.1))
    with web_client() as client:
        with client.stream("POST", "/chats/1", json={"prompt": "Ramble"}) as response:
            next(event for event in events_of(response) if event["type"] == "text.delta")
        left_at = time.monotonic()
        with client.stream("POST", "/chats/1", json={"prompt": "Test"}) as response:
            for event in events_of(response):
                if event["type"] == "permission.request":
                    assert client.post(f"/chats/2/requests/{event['id']}", json={"allow": True}).status_code == 404
                    assert client.post(f"/chats/1/requests/{event['id']}", json={"allow": True}).json()["applied"]
    assert event["result"]["text"] == "Got ok." and time.monotonic() - left_at < 10
