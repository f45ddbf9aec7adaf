"""Real CLIs behind `hagicode serve`."""

import json

import pytest

from hagicode_testing import Recall, Say

CLIS = [pytest.param("claude-code", marks=pytest.mark.smoke), "codex", "pi"]
pytestmark = [pytest.mark.real, pytest.mark.parametrize("agent", CLIS, indirect=True)]


@pytest.fixture
def served(agent, serve):
    settings = {**agent.offline.options, "executable": str(agent.executable)}
    words = [f"-o{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in settings.items()]
    return serve(f"-C{agent.project}", *words, env=agent.options()["env"], provider=agent.name)


def test_an_approval_a_dropped_client_and_a_killed_server(agent, served):
    chat = served.chat(provider=agent.name)
    chat.post("turns", {"prompt": agent.script("Keep word=heron", agent.shell("env > env.txt"), Say("Done."))})
    with chat.follow() as dropped:
        request = dropped.until("permission.request")
    assert request["command"] == "env > env.txt" and not (agent.project / "env.txt").exists()
    with chat.follow(after=dropped.seen[-1][0]) as back:
        assert chat.post(f"requests/{request['id']}", {"allow": True}).json()["applied"]
        result = back.result()
        assert (result["text"], [change["path"] for change in result["changes"]]) == ("Done.", ["env.txt"])
        assert "PATH=" in (env := (agent.project / "env.txt").read_text()) and served.token not in env
        chat.post("turns", {"prompt": agent.script("Make one more", agent.shell("touch never"), Say("Made."))})
        cut = back.until("permission.request")
    served.kill()
    served.restart()

    stored, seen = chat.stored(), dropped.seen + back.seen
    assert stored.seen[: len(seen)] == seen and stored.seen[-1][1]["result"]["status"] == "failed"
    assert [e["outcome"] for _, e in stored.seen if e["type"] == "request.resolved"] == ["allowed", "withdrawn"]
    assert not chat.post(f"requests/{cut['id']}", {"allow": True}).json()["applied"]
    with chat.follow(after=stored.seen[-1][0]) as events:
        chat.post("turns", {"prompt": agent.script("Which?", Recall("(?<=word=)heron"))})
        assert events.result()["text"] == "heron"
    assert chat.post("undo").json() == {"paths": ["env.txt"]} and not list(agent.project.iterdir())
    assert served.http.get(f"/v1/providers/{agent.name}/models").json()[0]["id"]


def test_a_kill_before_the_cli_has_saved_anything(agent, served):
    chat = served.chat(provider=agent.name)
    chat.post("turns", {"prompt": agent.script("Ramble", Say("on ", repeat=600, delay=0.1))})
    with chat.follow() as events:
        events.until("session.started")
    served.kill()
    served.restart()
    with chat.follow(chat.state()["last_event"]) as events:
        chat.post("turns", {"prompt": agent.script("Hello", Say("Here."))})
        assert events.result()["text"] == "Here."
