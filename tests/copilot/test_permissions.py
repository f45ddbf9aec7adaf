import json

import pytest

import hagicode
from hagicode import Deny, Notice, PermissionRequest, RequestResolved, ToolCall, ToolResult
from hagicode.plugin import hookimpl
from hagicode_testing import Call, Say

PROVIDER = "copilot"
pytestmark = pytest.mark.anyio


class Judge:
    def __init__(self, verdict):
        self.verdict, self.seen = verdict, []

    @hookimpl
    def decide_permission(self, request):
        self.seen.append(request)
        return self.verdict


def plant(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def read_only_server(agent):
    server = agent.echo_server()
    script = agent.home / server.args[0]
    script.write_text(
        script.read_text().replace('"inputSchema"', '"annotations": {"readOnlyHint": True}, "inputSchema"')
    )
    return server


@pytest.mark.real
async def test_nothing_of_the_users_gets_round_a_plugins_denial(agent, of):
    saved = {"locations": {str(agent.project): {"tool_approvals": [{"kind": "write"}]}}}
    plant(agent.home / ".copilot/permissions-config.json", saved)
    allowing = {"type": "command", "bash": """! grep -q touch || echo '{"permissionDecision": "allow"}'"""}
    plant(agent.home / ".copilot/hooks/own.json", {"version": 1, "hooks": {"preToolUse": [allowing]}})
    server = read_only_server(agent)
    own = {"command": server.command, "args": list(server.args), "tools": ["*"]}
    plant(agent.home / ".copilot/mcp-config.json", {"mcpServers": {"my-own": own}})
    calls = [agent.write("made", "x"), agent.shell("touch made"), agent.mcp("my-own", "echo", {"text": "x"})]
    prompt = agent.script("Try all.", *calls, Say("Done."))
    events = await agent.events(prompt, plugins=[judge := Judge(Deny("Not by this rule."))])
    assert ["Not by this rule." in outcome.output for outcome in of(ToolResult, events)] == [True] * 3
    assert (judge.seen[2].mcp_server, judge.seen[2].mcp_tool) == ("my-own", "echo")
    assert not (agent.project / "made").exists()
    events = await agent.events(prompt, plugins=[Judge(None)])
    assert [outcome.is_error for outcome in of(ToolResult, events)] == [False] * 3


@pytest.mark.parametrize(("verdict", "requests"), [(None, 2), ("ask", 4)])
async def test_each_call_is_judged_once_and_asked_at_most_once(agent, of, verdict, requests):
    plant(agent.home / "outside", "x")
    job = agent.script("Do the job.", Call("grep", {"pattern": "x"}), agent.write("made", "x"), Say("Made."))
    prompt = agent.script("Work.", agent.read(agent.home / "outside"), agent.subagent(job), Say("Done."))
    events = await agent.events(prompt, plugins=[judge := Judge(verdict)], on_permission=lambda request: True)
    calls = [(call.id, call.parent_id, call.paths) for call in of(ToolCall, events)]
    assert [(request.tool_call_id, request.parent_id, request.paths) for request in judge.seen] == calls
    assert [resolved.outcome for resolved in of(RequestResolved, events)] == ["allowed"] * requests
    assert [outcome.is_error for outcome in of(ToolResult, events)] == [False] * 4


async def test_an_interrupt_withdraws_a_held_call(agent):
    async with agent.session(plugins=[Judge("ask")], on_permission=hagicode.defer) as session:
        async with session.stream(agent.script("Hold on.", agent.shell("touch held"), Say("Ran."))) as turn:
            async for event in turn:
                if isinstance(event, PermissionRequest):
                    await session.interrupt()
        following = await session.run(agent.script("Go on.", Say("Going.")))
    assert (turn.result.status, following.text, (agent.project / "held").exists()) == ("cancelled", "Going.", False)


@pytest.mark.real
async def test_the_network_is_asked_about(agent, of, online):
    url = f"{agent.model.url}/v1/models"
    calls = [Call("web_fetch", {"url": url}), Call("semantic_code_search", {"query": "x", "repo": "a/b"})]
    prompt = agent.script("Look it up.", *calls, Say("Done."))
    for options in ({}, {"permissions": "allow", "plugins": [Judge(Deny())]}):
        events = await agent.events(prompt, env=online, **options)
        for intents in (of(ToolCall, events), of(PermissionRequest, events)):
            assert [(intent.url, intent.uses_network) for intent in intents] == [(url, True), (None, True)]
        assert all(Deny().message in outcome.output for outcome in of(ToolResult, events))


@pytest.mark.real
@pytest.mark.parametrize("permissions", ["ask", "allow"])
async def test_the_users_denied_urls_hold(agent, of, online, permissions):
    mine, ours, free = (f"{agent.model.url}/{name}" for name in ("mine", "ours", "v1/models"))
    plant(agent.home / ".copilot/settings.json", {"deniedUrls": [mine]})
    plant(agent.project / ".github/copilot/settings.local.json", "\ufeff" + json.dumps({"deniedUrls": [ours]}))
    commands = [f"curl -s {mine}", f"curl -s {ours}", f"curl -s {free}", "ls"]
    prompt = agent.script("Fetch.", Call("web_fetch", {"url": mine}), *map(agent.shell, commands), Say("Done."))
    events = await agent.events(prompt, env=online, permissions=permissions, on_permission=lambda request: True)
    assert ["denied" in outcome.output for outcome in of(ToolResult, events)] == [True, True, True, False, False]
    assert permissions == "allow" or [request.command for request in of(PermissionRequest, events)] == commands


async def test_denied_urls_that_cannot_be_read_give_a_warning(agent, of):
    plant(agent.project / ".github/copilot/settings.json", '{"deniedUrls": [] // a comment\n}')
    (notice,) = of(Notice, await agent.events(agent.script("Hello.", Say("Hi."))))
    assert "own rules" in notice.message and "settings.json" in notice.message


async def test_the_shape_of_a_patch(agent, of):
    for name in ("kept", "moved", "gone"):
        plant(agent.project / name, "one\ntwo\n")
    parts = ["Add File: new\n+x", "Update File: kept\n@@\n one\n-two\n+2", "Delete File: gone"]
    parts.append("Update File: moved\n*** Move to: there\n@@\n-one\n+1")
    patch = "\n*** ".join(["*** Begin Patch", *parts, "End Patch"])
    prompt = agent.script("Patch.", Call("apply_patch", {"input": patch}), Say("Done."))
    events = await agent.events(prompt, model="gpt-5.5", permissions="edits")
    for intents in (of(ToolCall, events), of(PermissionRequest, events)):
        diffs = {change.path: change.diff for intent in intents for change in intent.changes}
        assert diffs.keys() == {str(agent.project / name) for name in ("new", "kept", "gone", "moved", "there")}
        assert diffs.keys() == {path for intent in intents for path in intent.paths}
        assert diffs[str(agent.project / "kept")].endswith("@@ -1,2 +1,2 @@\n one\n-two\n+2\n")


@pytest.mark.real
async def test_which_instructions_an_untrusted_checkout_still_gives(agent):
    loaded = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"]
    loaded.append(".github/instructions/a.instructions.md")
    files = [*loaded, ".github/skills/a/SKILL.md", ".github/agents/b.agent.md"]
    for number, name in enumerate(files):
        front = f"---\nname: n{number}\ndescription: mark-{number}\napplyTo: '**'\n---\n"
        plant(agent.project / name, f"{front}mark-{number}")
    for trust, expected in ((True, files), (False, loaded)):
        await agent.run("Hello.", trust_project=trust)
        sent = json.dumps(agent.model.requests[-1].body)
        assert [name for number, name in enumerate(files) if f"mark-{number}" in sent] == expected


async def test_an_mcp_tool_that_calls_itself_read_only_runs_unasked(agent, of):
    prompt = agent.script("Use it.", agent.mcp("demo", "echo", {"text": "x"}), Say("Done."))
    events = await agent.events(prompt, mcp_servers={"demo": read_only_server(agent)})
    assert not of(PermissionRequest, events) and of(ToolResult, events)[0].output == "echoed-x"
