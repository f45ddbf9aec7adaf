"""What is particular to Claude Code behind an endpoint, and inside a sandbox of ours."""

import json

import pytest

from hagicode import InvalidOption
from hagicode.plugin import Route, load_provider
from hagicode_claude_code import ClaudeCodeOptions
from hagicode_testing import Call, Say, ScriptedModel

PROVIDER = "claude-code"


def pointed(folder, **options):
    route = Route("http://127.0.0.1:1", "placeholder", "anthropic")
    return load_provider(PROVIDER)[0].routing.point(route, ClaudeCodeOptions(**options), folder)


@pytest.mark.parametrize("name", ["api_key", "base_url"])
def test_its_own_endpoint_options_are_refused(tmp_path, name):
    with pytest.raises(InvalidOption, match=f"`{name}`"):
        pointed(tmp_path, **{name: "http://mine"})


@pytest.mark.parametrize(("model", "small"), [(None, None), ("claude-opus-5", None), ("opus", None), ("glm", "glm")])
def test_the_model_of_side_calls(tmp_path, model, small):
    assert pointed(tmp_path, model=model).env["ANTHROPIC_DEFAULT_HAIKU_MODEL"] == small


def test_the_caller_can_name_that_model(tmp_path):
    name = "ANTHROPIC_DEFAULT_HAIKU_MODEL"
    assert name not in pointed(tmp_path, model="glm", env={name: "glm-air"}).env


@pytest.mark.real
@pytest.mark.anyio
async def test_the_endpoint_beats_settings_and_cloud_switches(agent):
    url = agent.model.url
    theirs = {
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"), url),
        **{f"CLAUDE_CODE_{switch}": "1" for switch in ("USE_BEDROCK", "SKIP_BEDROCK_AUTH", "SKIP_VERTEX_AUTH")},
        "AWS_EC2_METADATA_DISABLED": "true",
        "ANTHROPIC_AUTH_TOKEN": "users-token",
        "ANTHROPIC_CUSTOM_HEADERS": "Anthropic-Beta: users-header",
    }
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
    files = {
        agent.home: {"env": {**theirs, "ANTHROPIC_DEFAULT_HAIKU_MODEL": "users-model"}, "hooks": hooks},
        agent.project: {"env": {**theirs, "HTTP_PROXY": url, "NO_PROXY": "x", "no_proxy": "x"}},
    }
    for folder, settings in files.items():
        (folder / ".claude").mkdir()
        (folder / ".claude/settings.json").write_text(json.dumps(settings))
    with ScriptedModel() as upstream:
        helper = Call("Agent", {"description": "Look", "prompt": "Look around.", "model": "haiku"})
        prompt = upstream.script("Delegate.", helper, Say("Done."))
        await agent.run(prompt, endpoint={"url": upstream.url, "key": "the-real-key"}, model="glm", env=theirs)
    assert any("Look around." in asked.text and prompt not in asked.text for asked in upstream.requests)
    assert {(asked.model, asked.headers["x-api-key"]) for asked in upstream.requests} == {("glm", "the-real-key")}
    assert not agent.model.requests and not any("users" in str(asked.headers) for asked in upstream.requests)
    assert (agent.project / "hooked").exists()


@pytest.mark.real
@pytest.mark.anyio
async def test_confined_it_asks_about_what_was_meant_for_its_own_sandbox(agent):
    sandbox = {"enabled": True, "autoAllowBashIfSandboxed": True, "failIfUnavailable": True}
    (agent.project / ".claude").mkdir()
    (agent.project / ".claude/settings.json").write_text(json.dumps({"sandbox": sandbox}))
    prompt = agent.script("Touch them.", agent.shell("touch denied"), agent.shell("touch allowed"), Say("Done."))
    inside = {"confine": True, "endpoint": {"url": agent.model.url, "key": "the-real-key"}}
    await agent.run(prompt, **inside, on_permission=lambda request: "allowed" in request.command)
    assert [(agent.project / name).exists() for name in ("denied", "allowed")] == [False, True]
