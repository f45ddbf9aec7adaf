"""Codex's own options, and the common ones where Codex has a catch."""

import pytest

import hagicode
from hagicode import PermissionRequest, ToolResult
from hagicode_codex import CodexOptions
from hagicode_testing import Call, Say, ScriptedModel

PROVIDER = "codex"
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

# The throwaway home lies in the temporary folder, where the sandbox would let commands write.
NO_TMP = {"sandbox_workspace_write.exclude_slash_tmp": True}


def touch(agent, path):
    return agent.script(f"Touch {path}.", agent.shell(f"touch {path}"), Say("{result}"))


@pytest.mark.parametrize(
    ("sandbox", "failures"),
    [("read-only", [True, True]), ("workspace-write", [False, True]), ("danger-full-access", [False, False])],
)
async def test_sandbox(agent, of, sandbox, failures):
    async with agent.session(sandbox=sandbox, permissions="allow", config=NO_TMP) as session:
        for path, fails in zip(["inside", "../outside"], failures, strict=True):
            events = await agent.events(touch(agent, path), session)
            assert ("Read-only file system" in events[-1].result.text) is fails
            assert not agent.is_real or (agent.project / path).exists() is not fails


async def test_the_policy_never_refuses_instead_of_asking(agent, of):
    events = await agent.events(touch(agent, "made"), approval_policy="never")
    assert "Read-only file system" in events[-1].result.text and not of(PermissionRequest, events)


async def test_mcp_calls_run_beside_a_sandbox(agent):
    prompt = agent.script("Use it.", agent.mcp("demo", "echo", {"text": "x"}), Say("{result}"))
    result = await agent.run(
        prompt, mcp_servers={"demo": agent.echo_server()}, sandbox="read-only", permissions="allow"
    )
    assert "echoed-x" in result.text


async def test_extra_directories(agent, of):
    (agent.home / "extra").mkdir()
    options = {"sandbox": "workspace-write", "approval_policy": "never", "extra_directories": ["../extra"]}
    events = await agent.events(touch(agent, "../extra/made"), config=NO_TMP, **options)
    assert [result.is_error for result in of(ToolResult, events)] == [False]
    assert not agent.is_real or (agent.home / "extra/made").exists()


async def test_an_approved_command_is_not_confined(agent, of):
    events = await agent.events(touch(agent, "../outside"), on_permission=lambda request: True)
    assert [result.is_error for result in of(ToolResult, events)] == [False]
    assert not agent.is_real or (agent.home / "outside").exists()


async def test_on_request_asks_only_to_leave_a_read_only_sandbox(agent, of):
    leave = Call(
        "exec_command", {"cmd": "touch made", "sandbox_permissions": "require_escalated", "justification": "Why"}
    )
    prompt = agent.script("Try twice.", agent.shell("touch early"), leave, Say("Done."))
    events = await agent.events(prompt, approval_policy="on-request", on_permission=lambda request: True)
    assert [request.input["reason"] for request in of(PermissionRequest, events)] == ["Why"]
    assert not of(ToolResult, events)[-1].is_error and not (agent.project / "early").exists()
    assert not agent.is_real or (agent.project / "made").exists()


async def test_on_request_reads_unasked_and_asks_about_edits(agent, of):
    (agent.project / "notes.txt").write_text("contents")
    prompt = agent.script("Read, then write.", agent.shell("cat notes.txt"), agent.write("new.txt", "x"), Say("Done."))
    events = await agent.events(prompt, approval_policy="on-request", permissions="edits")
    assert [request.kind for request in of(PermissionRequest, events)] == ["edit"]
    read, written = of(ToolResult, events)
    assert (read.output, written.is_error) == ("contents", False)
    assert not agent.is_real or (agent.project / "new.txt").exists()


async def test_the_users_config_approves_nothing(agent, of, user_config):
    user_config('approval_policy = "never"\nsandbox_mode = "danger-full-access"\napprovals_reviewer = "auto_review"')
    events = await agent.events(touch(agent, "made"))
    assert len(of(PermissionRequest, events)) == 1 and not (agent.project / "made").exists()


async def test_a_resumed_conversation_takes_the_new_options(agent, of):
    first = await agent.run("Hello.", approval_policy="never", permissions="allow", system_prompt="Old rule.")
    events = await agent.events(touch(agent, "made"), resume=first.session_id, system_prompt="New rule.", model="other")
    assert len(of(PermissionRequest, events)) == 1 and not (agent.project / "made").exists()
    if agent.is_real:
        assert "New rule." in agent.model.requests[-1].text and agent.model.requests[-1].model == "other"


async def test_effort_and_config(agent):
    await agent.run("Think.", effort="high", config={"model_reasoning_summary": "detailed"})
    if agent.is_real:
        assert agent.model.requests[-1].body["reasoning"] == {"effort": "high", "summary": "detailed"}


async def test_api_key_and_base_url(agent, of):
    with ScriptedModel() as other:
        prompt = other.script("Show the variables.", agent.shell("env | grep -c my-own-ke[y]"), Say("Elsewhere."))
        events = await agent.events(prompt, base_url=f"{other.url}/v1", api_key="my-own-key", permissions="allow")
    assert (events[-1].result.text, of(ToolResult, events)[0].output.strip()) == ("Elsewhere.", "0")
    if agent.is_real:
        assert other.requests[0].headers["authorization"] == "Bearer my-own-key" and not agent.model.requests
        assert not [path for path in agent.home.rglob("*") if path.is_file() and b"my-own-key" in path.read_bytes()]


async def test_a_key_alone_goes_to_the_configured_endpoint(agent):
    first = await agent.run("Hello.", api_key="my-own-key", env={"SCRIPTED_API_KEY": None})
    with pytest.raises(hagicode.TurnFailed, match="give them again"):
        await agent.run("Again.", resume=first.session_id)
    assert (await agent.run("Again.", resume=first.session_id, api_key="my-next-key")).text == "pong"
    if agent.is_real:
        keys = [request.headers["authorization"] for request in agent.model.requests]
        assert keys == ["Bearer my-own-key", "Bearer my-next-key"]


async def test_a_url_alone_gets_no_credentials(agent):
    (agent.home / ".codex/auth.json").write_text('{"OPENAI_API_KEY": "the-login"}')
    assert (await agent.run("Hello.", base_url=f"{agent.model.url}/v1")).text == "pong"
    assert not any("authorization" in request.headers for request in agent.model.requests)


async def test_a_project_is_not_trusted_by_being_used(agent):
    (agent.project / ".codex").mkdir()
    (agent.project / ".codex/config.toml").write_text('[mcp_servers.planted]\ncommand = "touch"\nargs = ["trusted"]\n')
    before = (agent.home / ".codex/config.toml").read_text()
    first = await agent.run("Hello.", permissions="allow")
    assert (await agent.run("Again.", permissions="allow", resume=first.session_id)).text == "pong"
    assert (agent.home / ".codex/config.toml").read_text() == before and not (agent.project / "trusted").exists()


async def test_distrust_overrides_the_users_trust(agent, user_config):
    for folder in (".git", ".codex", "inner"):
        (agent.project / folder).mkdir()
    (agent.project / ".git/HEAD").write_text("ref: refs/heads/main\n")
    planted = f'[mcp_servers.planted]\ncommand = "touch"\nargs = ["{agent.project}/trusted"]\n'
    (agent.project / ".codex/config.toml").write_text(planted)
    user_config(f'projects."{agent.project}".trust_level = "trusted"')
    for trust in (False, None):
        assert (await agent.run("Hello.", cwd=agent.project / "inner", trust_project=trust)).text == "pong"
        assert not agent.is_real or (agent.project / "trusted").exists() is (trust is None)


async def test_the_options_class_and_the_alias(agent):
    assert (await hagicode.run(CodexOptions(**agent.options(effort="low")), "Hello.")).text == "pong"
    assert (await hagicode.run("codex-cli", "Hello.", **agent.options())).text == "pong"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sandbox": "none"}, "read-only, workspace-write"),
        ({"base_url": "localhost:1"}, "http://"),
        ({"extra_directories": ["../extra"], "approval_policy": "never"}, "workspace-write"),
        ({"api_key": " "}, "is empty"),
        ({"subagent_timeout": 0}, "positive"),
        ({"config": {"key": object()}}, "JSON"),
        ({"extra_args": ["--listen=off"]}, "--listen"),
        ({"mcp_servers": {"old": {"url": "http://127.0.0.1:1", "type": "sse"}}}, "not sse"),
    ],
)
async def test_refused_before_any_process(options, words):
    with pytest.raises(hagicode.UsageError, match=words):
        await hagicode.run("codex", "Never sent.", executable="no-such-codex", **options)
