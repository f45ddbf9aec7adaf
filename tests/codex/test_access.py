"""What is particular to Codex behind an endpoint, and inside a sandbox of ours."""

import pytest

from hagicode import InvalidOption, PermissionRequest, Unsupported
from hagicode.plugin import Route, load_provider
from hagicode_codex import CodexOptions
from hagicode_testing import Call, Code, Say, ScriptedModel

PROVIDER = "codex"


def adjusted(**options):
    return load_provider(PROVIDER)[0].footprint.adjust(CodexOptions(**options))


def inside(agent):
    return {"confine": True, "endpoint": {"url": agent.model.url, "key": "the-real-key"}, "model": "scripted"}


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"api_key": "mine"}, "`api_key`"),
        ({"base_url": "http://mine"}, "`base_url`"),
        ({"config": {"model_providers.hagicode.base_url": "http://mine"}}, "'model_providers'"),
        ({"config": {"model_provider": "mine"}}, "'model_provider'"),
    ],
)
def test_its_own_endpoint_options_are_refused(tmp_path, options, name):
    route = Route("http://127.0.0.1:1", "placeholder", "responses")
    with pytest.raises(InvalidOption, match=name):
        load_provider(PROVIDER)[0].routing.point(route, CodexOptions(**options), tmp_path)


@pytest.mark.parametrize("options", [{"permissions": "allow"}, {"ask_always": True}, {"approval_policy": "never"}])
def test_a_read_only_sandbox_that_nothing_may_leave_is_refused_inside(options):
    with pytest.raises(Unsupported, match="`sandbox`"):
        adjusted(sandbox="read-only", **options)


@pytest.mark.parametrize("policy", ["on-request", "never"])
def test_no_policy_counts_on_the_sandbox_inside(policy):
    options = adjusted(sandbox="workspace-write", approval_policy=policy, permissions="edits")
    assert (options.sandbox, options.approval_policy, options.permissions) == (None, None, "edits")


@pytest.mark.real
@pytest.mark.anyio
async def test_the_endpoint_beats_a_login_and_a_subagents_own_provider(agent, user_config):
    user_config('agents.other = {description = "Another", config_file = "other.toml"}')
    (agent.home / ".codex/other.toml").write_text('model_provider = "scripted"\ndeveloper_instructions = "Help."\n')
    (agent.home / ".codex/auth.json").write_text('{"OPENAI_API_KEY": "users-login"}')
    with ScriptedModel() as upstream:
        helper = Call("multi_agent_v1/spawn_agent", {"message": "Look around.", "agent_type": "other"})
        prompt = upstream.script("Delegate.", helper, Say("Done."))
        await agent.run(prompt, endpoint={"url": upstream.url, "key": "the-real-key"})
    assert any("Look around." in asked.text and prompt not in asked.text for asked in upstream.requests)
    assert {asked.headers["authorization"] for asked in upstream.requests} == {"Bearer the-real-key"}
    assert not agent.model.requests


@pytest.mark.real
@pytest.mark.anyio
@pytest.mark.parametrize(
    "options",
    [
        {"approval_policy": "on-request"},
        {"approval_policy": "never", "permissions": "edits"},
        {"sandbox": "read-only"},
        {"sandbox": "workspace-write", "ask_always": True},
        {"config": {"default_permissions": "mine", "permissions.mine.extends": ":workspace"}},
    ],
    ids=str,
)
async def test_confined_it_asks_about_each_command_and_runs_what_is_allowed(agent, of, options):
    prompt = agent.script("Touch them.", agent.shell("touch denied"), agent.shell("touch allowed"), Say("Done."))
    allow = lambda request: "allowed" in request.command  # noqa: E731
    events = await agent.events(prompt, **inside(agent), **options, on_permission=allow)
    assert [request.command for request in of(PermissionRequest, events)] == ["touch denied", "touch allowed"]
    assert [(agent.project / name).exists() for name in ("denied", "allowed")] == [False, True]


@pytest.mark.real
@pytest.mark.anyio
async def test_confined_its_own_model_runs_scripts(agent):
    prompt = agent.script("Touch it.", Code('await tools.exec_command({cmd: "touch made"})'), Say("Done."))
    await agent.run(prompt, **inside(agent) | {"model": None}, sandbox="workspace-write", permissions="allow")
    assert (agent.project / "made").exists()


@pytest.mark.real
@pytest.mark.anyio
async def test_confined_a_profiles_denial_is_refused_and_not_dropped(agent):
    profile = {"extends": ":workspace", "filesystem": {":workspace_roots": {".env": "deny"}}}
    with pytest.raises(Unsupported, match="'mine' denies"):
        await agent.run(
            "Never sent.", **inside(agent), config={"default_permissions": "mine", "permissions.mine": profile}
        )
    assert not agent.model.requests
