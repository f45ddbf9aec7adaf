"""A key goes only to the endpoint that it was meant for. The user's endpoint is a second scripted model."""

import json

import pytest

from hagicode import TurnFailed
from hagicode_testing import Say, ScriptedModel

PROVIDER = "claude-code"
pytestmark = [pytest.mark.anyio, pytest.mark.real]

LOGIN = {"accessToken": "sk-ant-oat01-users", "expiresAt": 4102444800000, "scopes": ["user:inference"]}


@pytest.fixture
def theirs():
    with ScriptedModel() as model:
        yield model


def variables(url):
    keys = {"ANTHROPIC_API_KEY": "users-key", "ANTHROPIC_AUTH_TOKEN": "users-token"}
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_CUSTOM_HEADERS": "X-Key: users-header", **keys}


def bedrock(url):
    switches = dict.fromkeys(("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"), "1")
    return {
        **switches,
        "ANTHROPIC_BEDROCK_BASE_URL": url,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


FILES = {
    "settings": lambda url: (".claude/settings.json", {"env": variables(url)}),
    "helper": lambda url: (".claude/settings.json", {"apiKeyHelper": "echo users-key"}),
    "bedrock": lambda url: (".claude/settings.json", {"env": bedrock(url)}),
    "login": lambda url: (".claude/.credentials.json", {"claudeAiOauth": LOGIN}),
    "stored key": lambda url: (".claude.json", {"primaryApiKey": "users-key"}),
    "checkout": lambda url: ("project/.claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": url, "HTTP_PROXY": url}}),
}


async def check(agent, theirs, **options):
    prompt = agent.script("Look.", agent.shell("env | grep -c callers-key"), Say("{result}"))
    result = await agent.run(prompt, base_url=agent.model.url, api_key="callers-key", permissions="allow", **options)
    assert result.text == "0" and {asked.headers["x-api-key"] for asked in agent.model.requests} == {"callers-key"}
    with pytest.raises(TurnFailed, match="auth"):
        await agent.run("Hello.", base_url=agent.model.url, **options)
    assert not theirs.requests and not any("users" in str(asked.headers) for asked in agent.model.requests)


@pytest.mark.parametrize("source", FILES)
async def test_files_neither_take_the_callers_key_nor_give_theirs(agent, theirs, source):
    name, content = FILES[source](theirs.url)
    (agent.home / name).parent.mkdir(exist_ok=True)
    (agent.home / name).write_text(json.dumps(content))
    await check(agent, theirs, env={"ANTHROPIC_API_KEY": None, "ANTHROPIC_BASE_URL": None})


async def test_nor_does_the_inherited_environment(agent, theirs, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"):
        del agent.sandbox.env[name]
    login = {"CLAUDE_CODE_OAUTH_TOKEN": "users-login"}
    monkeypatch.setattr("os.environ", variables(theirs.url) | bedrock(theirs.url) | login)
    await check(agent, theirs, inherit_env=True)


async def test_a_key_alone_does_not_go_to_the_endpoint_in_the_settings(agent, theirs):
    (agent.home / ".claude").mkdir()
    (agent.home / ".claude/settings.json").write_text(json.dumps({"env": variables(theirs.url)}))
    await agent.run("Hello.", api_key="callers-key")
    assert not theirs.requests and agent.model.requests[-1].headers["x-api-key"] == "callers-key"
