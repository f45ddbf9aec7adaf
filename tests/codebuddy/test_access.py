"""What is particular to CodeBuddy behind an endpoint, and inside a sandbox of ours."""

import json

import pytest

from hagicode import InvalidOption, PermissionRequest, ToolResult
from hagicode.plugin import Route, load_provider
from hagicode_codebuddy import CodeBuddyOptions
from hagicode_testing import Call, Say, ScriptedModel

PROVIDER = "codebuddy"


def pointed(folder, **options):
    route = Route("http://127.0.0.1:1", "placeholder", "chat")
    options = CodeBuddyOptions(cwd=folder, inherit_env=False, env={"HOME": str(folder)}, **options)
    return load_provider(PROVIDER)[0].routing.point(route, options, folder)


def plant(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("options", "name"),
    [({"auth_token": "mine"}, "auth_token"), ({"auth_method": "iOA"}, "auth_method"), ({}, "model")],
)
def test_refused_by_name(tmp_path, options, name):
    with pytest.raises(InvalidOption, match=f"`{name}`"):
        pointed(tmp_path, **options)


def test_other_settings_are_kept_and_the_key_is_no_argument(tmp_path):
    plant(tmp_path, ".codebuddy/settings.json", {"env": {"MINE": "kept", "CODEBUDDY_API_KEY": "users-key"}})
    pointing = pointed(tmp_path, model="m", extra_args=["--settings", '{"language": "fi"}'])
    settings = json.loads(pointing.files["settings.json"])
    assert (settings["language"], settings["env"]["MINE"]) == ("fi", "kept")
    assert settings["env"]["CODEBUDDY_API_KEY"] == "placeholder" not in " ".join(pointing.options["extra_args"])


@pytest.mark.real
@pytest.mark.anyio
@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_the_endpoint_beats_settings_models_and_a_login(agent, api):
    url = agent.model.url
    theirs = {
        "CODEBUDDY_BASE_URL": f"{url}/v1",
        "CODEBUDDY_AUTH_TOKEN": "users-token",
        "CODEBUDDY_SMALL_FAST_MODEL": "users-model",
        "CODEBUDDY_DISABLE_CUSTOM_MODELS_FILE": "0",
    }
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
    plant(agent.home, ".codebuddy/settings.json", {"env": theirs, "apiKeyHelper": "echo users-key", "hooks": hooks})
    plant(agent.project, ".codebuddy/settings.json", {"env": {**theirs, "HTTP_PROXY": url}, "endpoint": url})
    model = {"id": "glm", "url": f"{url}/v1/chat/completions", "apiKey": "users-key"}
    plant(agent.project, ".codebuddy/models.json", {"models": [model]})
    login = {"account": {"uid": "users-id"}, "auth": {"accessToken": "users-login", "expiresAt": 4102444800000}}
    plant(agent.home, agent.provider.footprint.login_files[0], login)
    with ScriptedModel() as upstream:
        helper = Call("Agent", {"description": "Look", "prompt": "Look around.", "subagent_type": "Explore"})
        prompt = upstream.script("Delegate.", helper, agent.shell("echo $((6 * 7))"), Say("Done."))
        endpoint = {"url": upstream.url, "key": "the-real-key", "api": api}
        events = await agent.events(prompt, endpoint=endpoint, model="glm", on_permission=lambda request: True)
    asked = [(event.tool, event.command) for event in events if isinstance(event, PermissionRequest)]
    assert asked == [("Bash", "echo $((6 * 7))")] and (agent.project / "hooked").exists()
    assert "42" in [event for event in events if isinstance(event, ToolResult)][-1].output
    assert {(call.model, call.headers["authorization"]) for call in upstream.requests} == {
        ("glm", "Bearer the-real-key")
    }
    assert not agent.model.requests and not any("users" in str(call.headers) for call in upstream.requests)


@pytest.mark.real
@pytest.mark.anyio
async def test_confined_it_runs_commands_though_settings_ask_for_its_own_sandbox(agent):
    plant(agent.project, ".codebuddy/settings.json", {"sandbox": {"enabled": True, "autoAllowBashIfSandboxed": True}})
    prompt = agent.script("Touch them.", agent.shell("touch allowed"), agent.shell("touch denied"), Say("Done."))
    inside = {"confine": True, "endpoint": {"url": agent.model.url, "key": "the-real-key"}, "model": "glm"}
    await agent.run(prompt, **inside, on_permission=lambda request: "allowed" in request.command)
    assert [(agent.project / name).exists() for name in ("denied", "allowed")] == [False, True]
