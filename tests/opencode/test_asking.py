"""What OpenCode would run unasked, and the user's own rules."""

import json
import re
import subprocess

import pytest

from hagicode import Allow, PermissionRequest, RequestResolved, ToolCall, ToolResult, Unsupported
from hagicode.plugin import hookimpl
from hagicode_testing import Call, Say

pytestmark = pytest.mark.anyio

SECRET = "the-private-words"


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Approves:
    @hookimpl
    def decide_permission(self):
        return Allow()


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def failures(events):
    return [outcome.is_error for outcome in of(ToolResult, events)]


def has_leaked(agent, events):
    return SECRET in repr(events) or any(SECRET in request.text for request in agent.model.requests)


def make_repository(folder):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], [*identity, "commit", "-q", "--allow-empty", "-m", "Begin"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True)


class BothLines:
    provider = "opencode"

    async def test_a_subagents_own_rules(self, agent, configure):
        configure(agent={"general": {"permission": {"edit": {"*": "deny", "*.sql": "ask", "*.md": "allow"}}}})
        writes = [agent.write(name, "x") for name in ("a.txt", "b.sql", "c.md")]
        job = agent.script("Do the side job.", *writes, Say("Child done."))
        events = await agent.events(agent.script("Delegate.", agent.subagent(job), Say("Done.")), permissions="edits")
        assert [request.asked_by for request in of(PermissionRequest, events)] == ["user", "cli"]
        assert failures(events) == [True, True, False, False]
        assert not agent.is_real or [path.name for path in agent.project.iterdir()] == ["c.md"]

    async def test_the_users_rules_for_commands_and_reads(self, agent, configure):
        configure(permission={"bash": {"git push *": "ask"}, "read": {"*.key": "deny", "*.log": "ask"}})
        for name in ("a.key", "b.log", ".env"):
            (agent.project / name).write_text(SECRET)
        calls = agent.shell("touch made && git push"), *map(agent.read, ("a.key", "b.log", ".env"))
        job = agent.script("Do the side job.", *calls, Say("Child done."))
        prompt = agent.script("Try.", *calls, agent.subagent(job), Say("Done."))
        events = await agent.events(prompt, plugins=[Approves()], on_permission=lambda request: False)
        deciders = [resolved.decided_by for resolved in of(RequestResolved, events)]
        assert deciders == [*["handler"] * 3, "plugin", *["handler"] * 3]
        assert of(PermissionRequest, events)[0].command == "touch made && git push"
        assert failures(events) == [*[True] * 8, False]
        assert not has_leaked(agent, events) and not (agent.project / "made").exists()

    async def test_searching_outside(self, agent):
        """The folder above is outside too, though OpenCode counts the whole repository as the project."""
        make_repository(agent.project)
        (agent.home / "private").mkdir()
        (cwd := agent.project / "inner").mkdir()
        for path in (agent.home / "private/a.txt", agent.project / "b.txt"):
            path.write_text(SECRET)
        (cwd / "out").symlink_to("../../private")
        (cwd / "note.txt").symlink_to("../b.txt")
        searches = [Call("grep", {"pattern": "the-private", "path": path}) for path in ("out", "..", ".")]
        calls = *searches, Call("glob", {"pattern": "*", "path": "out"}), agent.read("b.txt"), agent.read("inner/out")
        events = await agent.events(agent.script("Search.", *calls, Say("Done.")), cwd=cwd, permissions="edits")
        assert [request.kind for request in of(PermissionRequest, events)] == [*["search"] * 3, "read", "read"]
        refused = ["not granted" in outcome.output for outcome in of(ToolResult, events)]  # ripgrep may be missing.
        assert refused == [True, True, False, True, True, True] and not has_leaked(agent, events)

    async def test_leave_to_go_outside_is_asked_once(self, agent):
        (agent.home / "a.txt").write_text("marco")
        calls = agent.read(agent.home / "a.txt"), Call("grep", {"pattern": "marco", "path": str(agent.home / "a.txt")})
        events = await agent.events(agent.script("Look.", *calls, Say("Done.")), on_permission=lambda request: True)
        assert [asked.tool_call_id for asked in of(PermissionRequest, events)] == [c.id for c in of(ToolCall, events)]
        assert "marco" in of(ToolResult, events)[0].output

    async def test_every_call_asks_once(self, agent, configure):
        server = agent.echo_server()
        configure(mcp={"my_own": {"type": "local", "command": [server.command, *server.args]}})
        job = agent.script("Do the side job.", Call("glob", {"pattern": "*"}), Say("Child done."))
        away = Call(agent.shell("pwd").tool, {"command": "pwd", "workdir": ".."})
        calls = agent.read("../echo_server.py"), agent.write("../made", "x"), away, agent.subagent(job)
        prompt = agent.script("Work.", *calls, self.own_mcp_call, Say("Done."))
        events = await agent.events(prompt, plugins=[Approves()])
        *plain, last = of(PermissionRequest, events)
        assert [(request.kind, request.asked_by) for request in plain[:5]] == [
            *[(kind, "cli") for kind in ("read", "edit", "execute")],
            *[(kind, "host") for kind in ("other", "search")],
        ]
        assert [request.tool_call_id for request in plain[:5]] == [call.id for call in of(ToolCall, events)[:5]]
        assert plain[2].cwd in (str(agent.home), str(agent.project / ".."))
        assert (last.mcp_server, last.mcp_tool) == ("my_own", "echo") and not of(ToolResult, events)[-1].is_error

    async def test_a_line_without_a_command(self, agent):
        lines = ["> a", "cd . > b", "x=1 > c", "[[ 1 ]] > d", "export x=1 > e", "(( 1 )) > f", "{ > g; }"]
        async with agent.session(on_permission=lambda request: request.command.startswith("true")) as session:
            prompt = agent.script("Redirect.", *map(agent.shell, lines), agent.shell("true; > h"), Say("Done."))
            events = await agent.events(prompt, session)
        assert failures(events) == [*[True] * len(lines), False]
        assert [request.command for request in of(PermissionRequest, events)].count("true; > h") == 1
        assert not agent.is_real or [path.name for path in agent.project.iterdir()] == ["h"]

    async def test_shape_of_a_patch(self, agent, configure):
        provider = json.loads(agent.offline.files[".config/opencode/opencode.json"])["provider"]
        provider["offline"]["models"]["gpt-5"] = provider["offline"]["models"]["other"]
        configure(provider=provider)
        for name in ("old", "gone"):
            (agent.project / name).write_text("one\ntwo\n")
        steps = "Add File: new\n+first", "Delete File: gone", "Update File: old\n*** Move to: moved\n@@\n one\n-two\n+2"
        text = "\n*** ".join(["*** Begin Patch", *steps, "End Patch"])
        prompt = agent.script("Patch.", Call(self.patch_tool, {"patchText": text}), Say("Done."))
        events = await agent.events(prompt, model="offline/gpt-5")
        (call,), (request,) = of(ToolCall, events), of(PermissionRequest, events)
        assert call.paths == request.paths == tuple(str(agent.project / n) for n in ("new", "gone", "old", "moved"))
        assert call.changes == request.changes
        lines = [re.findall(r"(?m)^[-+]\w+", change.diff or "") for change in call.changes]
        assert lines == [["+first"], ["-one", "-two"], ["-two", "+2"], []]

    async def test_cost_comes_in_time(self, agent, configure):
        provider = json.loads(agent.offline.files[".config/opencode/opencode.json"])["provider"]
        provider["offline"]["models"]["scripted"]["cost"] = {"input": 1, "output": 1}
        configure(provider=provider)
        costs = []

        class Watches:
            @hookimpl
            def decide_permission(self, turn):
                costs.append(turn.usage.cost or 0)

        job = agent.script("Do the side job.", agent.shell("echo 1"), agent.shell("echo 2"), Say("Child done."))
        prompt = agent.script("Delegate.", agent.subagent(job), agent.shell("echo 3"), Say("Done."))
        result = await agent.run(prompt, permissions="allow", plugins=[Watches()])
        assert costs[1] < costs[2] < costs[3] < result.usage.cost


class TestLine2(BothLines):
    command, patch_tool = "opencode", "patch"
    own_mcp_call = Call("execute", {"code": 'return await tools.my_own.echo({text: "marco"})'})

    async def test_what_a_script_calls_asks(self, agent):
        make_repository(agent.project)
        uses = {
            "opencode_worktree_create": 'tools.opencode.worktree_create({name: "side"})',
            "opencode_session_move": 'tools.opencode.session_move({directory: ".."})',
            "opencode_session_rename": 'tools.opencode.session_rename({title: "Mine"})',
            "webfetch": f'fetch("{agent.model.url}/v1/models")',
        }
        calls = [Call("execute", {"code": f"return await {use}"}) for use in (*uses.values(), "6 * 7")]
        events = await agent.events(agent.script("Script.", *calls, Say("Done.")))
        assert [request.tool for request in of(PermissionRequest, events)] == list(uses)
        assert of(PermissionRequest, events)[-1].url.endswith("/v1/models")
        assert ["not granted" in outcome.output for outcome in of(ToolResult, events)] == [*[True] * 4, False]
        assert not (agent.project / ".git/worktrees").exists()

    @pytest.mark.real
    async def test_a_scripts_tools_are_all_opencodes_own(self, agent):
        """guard.js makes the tools of the group `opencode` ask. Another group would need a look."""
        code = "return JSON.stringify(Object.keys(tools).filter((group) => Object.keys(tools[group]).length))"
        result = await agent.run(agent.script("List.", Call("execute", {"code": code}), Say("{result}")))
        assert json.loads(result.text) == ["opencode"]


class TestLine1(BothLines):
    command, patch_tool = "opencode1", "apply_patch"
    own_mcp_call = Call("my_own_echo", {"text": "marco"})

    async def test_files_named_in_a_subagents_prompt(self, agent, configure):
        configure(permission={"read": {"*.key": "deny"}})
        make_repository(agent.project)
        for path in (agent.home / "private.txt", agent.project / "a.key"):
            path.write_text(SECRET)
        (agent.project / "open.txt").write_text("marco")
        jobs = [agent.script(f"Look at @{name}", Say("Seen.")) for name in ("../private.txt", "a.key", "open.txt")]
        events = await agent.events(agent.script("Delegate.", *map(agent.subagent, jobs), Say("Done.")))
        (request,) = of(PermissionRequest, events)
        assert (request.kind, request.paths) == ("read", (str(agent.home / "private.txt"),))
        assert failures(events) == [True, True, False] and not has_leaked(agent, events)
        assert not agent.is_real or any("marco" in request.text for request in agent.model.requests)

    async def test_ask_always_needs_the_plugin(self, agent):
        with pytest.raises(Unsupported, match="OPENCODE_PURE"):
            await agent.run("Never sent.", ask_always=True, env={"OPENCODE_PURE": "1"})
