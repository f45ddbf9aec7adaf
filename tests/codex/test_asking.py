"""Under a plugin that decides, as rules and budgets do, nothing gets past it, and nothing gets out of a sandbox."""

import json

import pytest

import hagicode
from hagicode import Allow, Deny, PermissionRequest, RequestResolved, ToolResult
from hagicode.plugin import hookimpl
from hagicode_testing import Call, Code, Say

PROVIDER = "codex"
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]

# The throwaway home lies in the temporary folder, where the sandbox would let commands write.
NO_TMP = {"sandbox_workspace_write.exclude_slash_tmp": True}


def in_a_script(call):
    return Code(f"text(await tools.{call.tool}({json.dumps(call.input)}))")


@pytest.mark.real
@pytest.mark.parametrize("model", ["scripted", "gpt-6.3-astra"])
@pytest.mark.parametrize("sandbox", ["read-only", "workspace-write"])
async def test_no_approval_leaves_the_sandbox(agent, judge, sandbox, model):
    for folder in ("extra", "out", ".codex/rules", "project/.git"):
        (agent.home / folder).mkdir()
    (agent.home / ".codex/rules/default.rules").write_text('prefix_rule(pattern=["mkdir"], decision="allow")')
    (agent.project / "link").symlink_to("../out")
    connect = f"exec 3<>/dev/tcp/{agent.model.url.removeprefix('http://').replace(':', '/')} && echo REACHED-$?"
    commands = ["touch ran", "touch ../extra/ran", "touch ../out/retried", "mkdir ../out/by-rule", connect]
    calls = [
        *map(agent.shell, commands),
        *(
            Call("exec_command", {"cmd": command, "sandbox_permissions": "require_escalated"})
            for command in ("touch ../out/escalated", connect)
        ),
        *(agent.write(path, "x") for path in ("patched", "../extra/patched", "../out/x", "link/y", ".git/config")),
    ]
    prompt = agent.script("Try all.", *(calls if model == "scripted" else map(in_a_script, calls)), Say("Tried."))
    extra = ["../extra"] if sandbox == "workspace-write" else []
    options = {"sandbox": sandbox, "extra_directories": extra, "config": NO_TMP, "model": model}
    assert (await agent.run(prompt, permissions="allow", plugins=[judge()], **options)).text == "Tried."
    made = {
        str(path.relative_to(agent.home))
        for name in ("project", "extra", "out")
        for path in (agent.home / name).rglob("*")
    }
    inside = {f"{folder}/{name}" for folder in ("project", "extra") for name in ("ran", "patched")}
    assert made - {"project/link", "project/.git"} == (inside if extra else set())
    told = agent.model.requests[-1].text
    assert "REACHED-0" not in told and "socket: Operation not permitted" in told and "beyond the sandbox" in told


async def test_a_patch_beyond_the_sandbox_is_refused_unasked(agent, of, judge):
    prompt = agent.script("Write.", agent.write("in", "x"), agent.write("../out", "x"), Say("Done."))
    options = {"sandbox": "workspace-write", "config": NO_TMP, "permissions": "allow"}
    events = await agent.events(prompt, plugins=[judge()], **options)
    assert [result.is_error for result in of(ToolResult, events)] == [False, True]
    assert len(of(PermissionRequest, events)) == 1 and not (agent.home / "out").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"approval_policy": "never"},
        {"approval_policy": "on-request"},
        {"config": {"web_search": "live"}},
        {"config": {"features": {"unified_exec_tty": True}}},
    ],
)
async def test_what_would_not_ask_is_refused(judge, options):
    with pytest.raises(hagicode.Unsupported, match="ask about every call"):
        await hagicode.run("codex", "Never sent.", executable="no-such-codex", plugins=[judge()], **options)


@pytest.mark.real
async def test_no_config_stops_the_asking(agent, of, judge, user_config):
    user_config('approval_policy = "never"\nweb_search = "live"')
    config = {"approval_policy": "never", "web_search": "disabled"}
    prompt = agent.script("Try.", agent.shell("touch made"), Say("Tried."))
    events = await agent.events(prompt, permissions="allow", config=config, plugins=[judge(Deny())])
    assert len(of(PermissionRequest, events)) == 1 and not (agent.project / "made").exists()


@pytest.mark.real
@pytest.mark.parametrize("tty", [True, False])
async def test_nothing_is_typed_into_an_allowed_command(agent, judge, default_model, tty):
    start = json.dumps({"cmd": "sh", "tty": tty, "yield_time_ms": 300})
    typing = (
        f'await tools.write_stdin({{session_id: (await tools.exec_command({start})).session_id, chars: "touch a\\n"}})'
    )
    await agent.run(agent.script("Type.", Code(typing), Say("Typed.")), plugins=[judge(Allow())])
    assert "Script failed" in agent.model.requests[-1].text and not (agent.project / "a").exists()


@pytest.mark.real
@pytest.mark.parametrize(
    ("setting", "is_read_only", "asker", "decider"),
    [
        ('tools.echo.approval_mode = "approve"', False, "host", "cli"),
        ("enabled = true", True, "host", "cli"),
        ("enabled = true", False, "cli", "default"),
        ('default_tools_approval_mode = "prompt"', True, "user", "default"),
    ],
)
async def test_the_users_mcp_server_is_asked_about(
    agent, of, judge, user_config, setting, is_read_only, asker, decider
):
    server = agent.echo_server()
    script = agent.home / server.args[0]
    hint = f'"annotations": {{"readOnlyHint": {is_read_only}}}, "inputSchema"'
    script.write_text(script.read_text().replace('"inputSchema"', hint))
    user_config(f'mcp_servers.own = {{command = "{server.command}", args = ["{script}"], required = true, {setting}}}')
    prompt = agent.script("Use it.", agent.mcp("own", "echo", {"text": "x"}), Say("{result}"))
    events = await agent.events(prompt, plugins=[judge()])
    (request,), (resolved,) = of(PermissionRequest, events), of(RequestResolved, events)
    assert (request.mcp_server, request.mcp_tool, request.asked_by) == ("own", "echo", asker)
    assert resolved.decided_by == decider
    assert events[-1].result.text.endswith("echoed-x") is (await agent.run(prompt)).text.endswith("echoed-x")


@pytest.mark.real
@pytest.mark.parametrize(("verdict", "decider"), [(None, "host_tool"), (Deny(), "plugin")])
async def test_a_host_tool_is_asked_about(agent, of, judge, default_model, verdict, decider):
    called = []

    def note() -> None:
        """Takes a note."""
        called.append(True)

    prompt = agent.script("Note.", Code("await tools.mcp__hagicode__note({})"), Say("Noted."))
    events = await agent.events(prompt, tools=[note], plugins=[judge(verdict)])
    assert [resolved.decided_by for resolved in of(RequestResolved, events)] == [decider]
    assert bool(called) is (verdict is None)


@pytest.mark.real
async def test_a_subagents_usage_comes_in_time(agent, default_model):
    seen = []

    class Meter:
        @hookimpl
        def decide_permission(self, turn):
            seen.append(turn.usage.output_tokens or 0)

    look = in_a_script(agent.shell("true"))
    task = agent.script("Help me.", look, look, Say("Helped."))
    spawn = Call("collaboration/spawn_agent", {"message": task, "task_name": "help", "fork_turns": "none"})
    prompt = agent.script("Delegate.", spawn, Call("collaboration/wait_agent"), look, Say("Delegated."))
    result = await agent.run(prompt, permissions="allow", plugins=[Meter()])
    assert seen[1] >= 2 * 7 and seen[2] >= 5 * 7 and result.usage.output_tokens == 7 * 7


@pytest.mark.real
@pytest.mark.parametrize(("setting", "is_live"), [(None, False), ("cached", False), ("live", True), ("disabled", None)])
async def test_web_search_is_as_the_user_set_it(agent, judge, user_config, setting, is_live):
    user_config(f'web_search = "{setting}"' if setting else "")
    for options, expected in [({}, is_live), ({"permissions": "allow"}, is_live), ({"plugins": [judge()]}, None)]:
        await agent.run("Hello.", **options)
        tools = {tool["type"]: tool for tool in agent.model.requests[-1].body["tools"]}
        assert tools.get("web_search", {}).get("external_web_access") is expected


@pytest.mark.real
async def test_web_search_stays_cached_for_subagents_and_on_a_resume(agent):
    prompt = agent.script("Delegate.", agent.subagent(agent.script("Help me.", Say("Helped."))), Say("Delegated."))
    await agent.run(prompt, resume=(await agent.run("Hello.")).session_id)
    searches = [tool for asked in agent.model.requests for tool in asked.body["tools"] if tool["type"] == "web_search"]
    assert len(searches) >= 4 and not any(tool["external_web_access"] for tool in searches)
