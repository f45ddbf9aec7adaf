"""What is particular to Gemini CLI."""

import json

import pytest

from hagicode import Unsupported
from hagicode_testing import Call, Say

PROVIDER = "gemini"


@pytest.mark.parametrize("trust", [None, False])
def test_mcp_servers_need_a_trusted_folder(stand_in, trust):
    with pytest.raises(Unsupported, match="trust_project=True"):
        stand_in.run(mcp_servers={"docs": {"command": "serve"}}, trust_project=trust)
    assert stand_in.starts == 0


def test_the_folder_is_not_trusted_for_permissions_alone(stand_in):
    stand_in.play()
    stand_in.run(permissions="allow")
    assert not stand_in.command.env


@pytest.mark.anyio
async def test_a_mode_change_is_not_speech(agent):
    prompt = agent.script("Plan it.", Call("enter_plan_mode", {"reason": "It is large."}), Say("Planned."))
    events = await agent.events(prompt, mode="autoEdit", permissions="allow", trust_project=True)
    assert [event.text for event in events if event.type == "text.delta"] == ["Planned."]


@pytest.mark.anyio
async def test_a_key_and_a_login_method(agent):
    options = {"auth_token": "a-key-of-my-own", "env": {"GEMINI_API_KEY": None}, "auth_method": "gemini-api-key"}
    assert (await agent.run("Hello.", **options)).text == "pong"
    assert not agent.is_real or agent.model.requests[-1].headers["x-goog-api-key"] == "a-key-of-my-own"


@pytest.mark.anyio
async def test_a_key_given_with_the_login_stays_from_commands(agent):
    options = {"auth_method": "gemini-api-key", "auth_info": {"api-key": "a-key-of-my-own"}}
    prompt = agent.script("Show it.", agent.shell("env > seen"), Say("Shown."))
    assert (await agent.run(prompt, env={"GEMINI_API_KEY": None}, permissions="allow", **options)).text == "Shown."
    if agent.is_real:
        assert agent.model.requests[-1].headers["x-goog-api-key"] == "a-key-of-my-own"
        assert "a-key-of-my-own" not in (agent.project / "seen").read_text()


@pytest.mark.anyio
@pytest.mark.real
@pytest.mark.parametrize("trust", [False, True])
async def test_instructions_need_a_trusted_folder(agent, trust):
    (agent.project / "GEMINI.md").write_text("the-checkouts-words")
    await agent.run("Hello.", trust_project=trust)
    assert ("the-checkouts-words" in str(agent.model.requests[-1].body)) is trust


@pytest.mark.anyio
async def test_it_asks_even_where_the_users_settings_say_not_to(agent):
    path = agent.home / ".gemini/settings.json"
    settings = json.loads(path.read_text())
    settings["general"]["defaultApprovalMode"] = "auto_edit"
    path.write_text(json.dumps(settings))
    events = await agent.events(agent.script("Write it.", agent.write("a.txt", "x")), trust_project=True)
    assert [event.outcome for event in events if event.type == "request.resolved"] == ["denied"]
