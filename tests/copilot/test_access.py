"""What is particular to Copilot behind an endpoint."""

import pytest

from hagicode import InvalidOption
from hagicode.plugin import Route, load_provider
from hagicode_copilot import CopilotOptions
from hagicode_testing import Call, Say, ScriptedModel

PROVIDER = "copilot"


def pointed(folder, **options):
    route = Route("http://127.0.0.1:1", "placeholder", "chat")
    return load_provider(PROVIDER)[0].routing.point(route, CopilotOptions(**options), folder)


@pytest.mark.parametrize(
    ("name", "value"),
    [("api_key", "mine"), ("base_url", "http://mine"), ("provider_type", "azure"), ("wire_api", "responses")],
)
def test_its_own_endpoint_options_are_refused(tmp_path, name, value):
    with pytest.raises(InvalidOption, match=f"`{name}`"):
        pointed(tmp_path, **{name: value})


@pytest.mark.parametrize(
    ("options", "offline"), [({}, "true"), ({"github_token": "mine"}, None), ({"env": {"COPILOT_OFFLINE": None}}, None)]
)
def test_it_stays_away_from_github_unless_asked(tmp_path, options, offline):
    assert pointed(tmp_path, **options).env.get("COPILOT_OFFLINE") == offline


@pytest.mark.real
@pytest.mark.anyio
async def test_the_endpoint_beats_the_variables_of_another(agent):
    theirs = {"BASE_URL": None, "BEARER_TOKEN": "users-token", "WIRE_MODEL": "users-model", "WIRE_API": "responses"}
    env = {f"COPILOT_PROVIDER_{name}": value for name, value in theirs.items()}
    with ScriptedModel() as upstream:
        helper = Call("task", {"name": "a", "description": "Look", "agent_type": "explore", "prompt": "Look around."})
        prompt = upstream.script("Delegate.", helper, Say("Done."))
        await agent.run(prompt, endpoint={"url": upstream.url, "key": "the-real-key"}, model="glm", env=env)
    assert any("Look around." in asked.text and prompt not in asked.text for asked in upstream.requests)
    sent = {(asked.path, asked.model, asked.headers["authorization"]) for asked in upstream.requests}
    assert sent == {("/v1/chat/completions", "glm", "Bearer the-real-key")}
