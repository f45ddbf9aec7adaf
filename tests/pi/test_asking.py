"""What Pi is made to ask about, and what it loads from a checkout."""

import json
import unicodedata

import pytest

from hagicode import Deny, Notice, PermissionRequest, RequestResolved, ToolResult
from hagicode.plugin import HOST_SERVER, hookimpl
from hagicode_pi import READ_ONLY_TOOLS, Extension
from hagicode_testing import Call, Say

PROVIDER = "pi"
pytestmark = pytest.mark.anyio

SKILL = "---\nname: {0}\ndescription: The {0} skill.\n---\nWords of {0}.\n"


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def plant(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def reads(*paths):
    return [Call("read", {"path": path}) for path in paths]


class Refusing:
    def __init__(self, *tools):
        self.tools = tools

    @hookimpl
    def decide_permission(self, request):
        return Deny("Not this one.") if request.tool in self.tools else None


class BothLines:
    async def test_every_spelling_of_a_path_outside_is_asked_about(self, agent):
        plant(agent.home, {"key.txt": "private", "far/near/x": ""})
        plant(agent.project, {"in.txt": "public"})
        links = {"link": "../key.txt", "a b": "../key.txt", "it\u2019s": "../key.txt", "deep": "../far/near"}
        for name, target in {**links, unicodedata.normalize("NFD", "é"): "../key.txt"}.items():
            (agent.project / name).symlink_to(target)
        key = agent.home / "key.txt"
        outside = ["../key.txt", "@../key.txt", "~/key.txt", "@~/key.txt", f"file://{key}", f"@file://{key}"]
        outside += ["link", "a\u00a0b", "it's", "é", f"{agent.project}/deep/../../key.txt"]
        searches = [Call(tool, {"pattern": "*", "path": "~"}) for tool in ("grep", "find", "ls")]
        inside = [*reads("@in.txt", "~/project/in.txt"), Call("ls")]
        prompt = agent.script("Look.", *reads(*outside), *searches, *inside, Say("Looked."))
        events = await agent.events(prompt, permissions="edits", available_tools=READ_ONLY_TOOLS)
        opened = [{(agent.project / path).resolve() for path in r.paths} for r in of(PermissionRequest, events)]
        assert [key in files for files in opened[: len(outside)]] == [True] * len(outside)
        assert opened[len(outside) :] == [{agent.home}] * 3
        results = of(ToolResult, events)
        assert [result.is_error for result in results] == [True] * len(opened) + [False] * 3
        assert [result.output for result in results[-3:-1]] == ["public"] * 2

    async def test_a_plugin_sees_python_tools_and_reads(self, agent):
        ran, extension = [], Extension()

        def kept() -> str:
            """Runs."""
            return "kept ran"

        def refused() -> str:
            """Does not run."""
            ran.append("refused")

        @extension.tool({"type": "object"})
        def native(input, pi):
            """Runs too."""
            return "native ran"

        prompt = agent.script("Use them.", Call("kept"), Call("refused"), Call("native"), *reads("x"), Say("Used."))
        options = {"tools": [kept, refused], "extensions": [extension], "plugins": [Refusing("refused", "read")]}
        events = await agent.events(prompt, **options)
        origins = [(request.mcp_server, request.mcp_tool) for request in of(PermissionRequest, events)]
        assert origins == [*((HOST_SERVER, name) for name in ("kept", "refused", "native")), (None, None)]
        outputs = [result.output for result in of(ToolResult, events)]
        assert outputs == ["kept ran", "Not this one.", "native ran", "Not this one."] and not ran
        assert events[-1].result.usage.cost > 0

    @pytest.mark.real
    async def test_rules_and_a_budget(self, agent):
        plant(agent.project, {"secret.txt": "private"})
        rules = {"allow": ["run(touch *)", "edit(b)"], "deny": ["run(touch c)", "read(secret.txt)"]}
        steps = [agent.shell("touch a"), agent.write("b", "x"), agent.shell("touch c"), agent.write("d", "x")]
        prompt = agent.script("Work.", *steps, agent.read("secret.txt"), agent.shell("touch e"), Say("Worked."))
        events = await agent.events(prompt, rules=rules, budget={"tool_calls": 5})
        assert events[-1].result.stop_reason == "budget" and "read(secret.txt)" in agent.model.requests[-1].text
        for budget in ({"tokens": 30}, {"cost": 0.0002}):  # The second model call crosses each.
            prompt = agent.script("Spend.", agent.shell("touch f"), agent.shell("touch g"), Say("Spent."))
            events = await agent.events(prompt, permissions="allow", budget=budget)
            assert events[-1].result.stop_reason == "budget"
        assert sorted(path.name for path in agent.project.glob("?")) == ["a", "b", "f"]

    async def test_the_users_skills_are_read_unasked(self, agent):
        plant(
            agent.home, {".pi/agent/skills/dig/SKILL.md": SKILL.format("dig"), ".pi/agent/skills/dig/more.md": "More."}
        )
        steps = reads("~/.pi/agent/skills/dig/more.md", "~/.pi/agent/skills/dig/../../models.json")
        events = await agent.events(agent.script("Learn.", *steps, Say("Learnt.")))
        assert [result.is_error for result in of(ToolResult, events)] == [False, True]

    async def test_a_trusted_checkouts_code_is_named(self, agent):
        plant(agent.project, {".pi/extensions/a.js": "export default () => {};", ".pi/mcp.json": "{}"})
        plant(agent.home, {".pi/agent/trust.json": json.dumps({str(agent.project): True})})
        (notice,) = of(Notice, await agent.events(agent.script("Begin.", Say("Begun."))))
        assert "checkout's own" in notice.message and ".pi/extensions/a.js" in notice.message
        assert (".pi/mcp.json" in notice.message) is isinstance(self, TestPi)  # 0.73.1 has no MCP client.


class TestPi(BothLines):
    @pytest.mark.real
    async def test_a_long_output_is_read_unasked(self, agent):
        async with agent.session(on_permission=lambda request: request.kind == "execute") as session:
            events = await agent.events(agent.script("Count.", agent.shell("seq 9000"), Say("Counted.")), session)
            saved = of(ToolResult, events)[0].output.rpartition("Full output: ")[2].rstrip("]\n")
            events = await agent.events(agent.script("Read on.", *reads(saved), Say("Read.")), session)
        assert of(ToolResult, events)[0].output.startswith("1\n2\n") and not of(PermissionRequest, events)

    async def test_a_scripts_calls_are_asked_about(self, agent):
        plant(agent.home, {"key.txt": "private"})
        script = Call("codemode", {"code": 'return await tools.read({path: "~/key.txt"})'})
        options = {"available_tools": ["codemode", "read"], "on_permission": lambda request: request.kind != "read"}
        events = await agent.events(agent.script("Script it.", script, Say("Done.")), **options)
        outer, inner = of(PermissionRequest, events)
        assert (inner.parent_id, inner.paths) == (outer.tool_call_id, (str(agent.home / "key.txt"),))
        assert [resolved.outcome for resolved in of(RequestResolved, events)] == ["allowed", "denied"]
        assert not any("private" in result.output for result in of(ToolResult, events))

    @pytest.mark.real
    async def test_what_an_untrusted_checkout_still_tells_the_model(self, agent):
        files = {"AGENTS.md": "From agents.", ".pi/APPEND_SYSTEM.md": "From append.", ".pi/SYSTEM.md": "From system."}
        files |= {
            f"{folder}/skills/{name}/SKILL.md": SKILL.format(name) for folder, name in ((".pi", "a"), (".agents", "b"))
        }
        plant(agent.project, files)
        signs = ["From agents.", "From append.", "From system.", "The a skill.", "The b skill."]
        for trust_project, loaded in ((True, signs), (False, signs[:1])):
            await agent.run(agent.script("Begin.", Say("Begun.")), trust_project=trust_project)
            assert [sign for sign in signs if sign in agent.model.requests[-1].text] == loaded
        (agent.project / "AGENTS.md").rename(agent.project / "CLAUDE.md")
        await agent.run(agent.script("Again.", Say("Begun.")), trust_project=False)
        assert signs[0] in agent.model.requests[-1].text


class TestOlderPi(BothLines):
    command = "pi-old"
