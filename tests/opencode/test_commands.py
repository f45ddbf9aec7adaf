"""OpenCode's /commands, on both lines."""

import subprocess

import anyio
import pytest

from hagicode import Notice, PermissionRequest, Unsupported, defer
from hagicode_testing import Say

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def define(agent):
    def define(name, text):
        path = agent.home / f".config/opencode/commands/{name}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())

    return define


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


async def interpreted(session, text):
    async with session.stream(text, interpret=True) as turn:
        return [event async for event in turn]


def sent(agent):
    return "\n".join(request.text for request in agent.model.requests)


class BothLines:
    provider = "opencode"

    async def test_a_command_runs_only_when_interpreted(self, agent, define):
        define("team/greet", "Welcome $2, says $1.")
        agent.script("Welcome Ada Lovelace, says Bob.", agent.shell("touch made"), Say("Expanded."))
        async with agent.session() as session:
            for text, interpret in [("/team/greet Bob Ada", False), ("/usr/bin is a folder.", True)]:
                assert (await session.run(agent.script(text, Say("Text.")), interpret=interpret)).text == "Text."
            with pytest.raises(Unsupported, match=r"no command /nope\. It has: .*team/greet"):
                await session.run("/nope", interpret=True)
            events = await interpreted(session, "/team/greet Bob Ada Lovelace")
            assert [asked.command for asked in of(PermissionRequest, events)] == ["touch made"]
            assert events[-1].result.text == "Expanded."
            assert (await session.run(agent.script("Now this.", Say("Fresh.")))).text == "Fresh."

    async def test_a_snippet_is_asked_about(self, agent, define, configure):
        define("stamp", "\ufeff---\r\ndescription: Not !`this`\r\n---\r\nIt says !`touch $1; echo stamped`.\r\n")
        configure(command={"plain": {"template": "Look at"}})
        agent.script("It says stamped", Say("Expanded."))
        async with agent.session(on_permission=lambda request: "yes" in request.command) as session:
            for text, code in [("/stamp no", "touch no; echo stamped"), ("/plain !`touch no`", "touch no")]:
                events = await interpreted(session, text)
                assert [asked.command for asked in of(PermissionRequest, events)] == [code]
                assert (events[-1].result.status, events[-1].result.stop_reason) == ("failed", "blocked")
            assert (await session.run("/stamp yes", interpret=True)).text == "Expanded."
        assert not agent.is_real or [path.name for path in agent.project.glob("[ny]*")] == ["yes"]

    async def test_a_snippet_that_the_users_rules_deny_never_runs(self, agent, define, configure):
        define("stamp", "!`touch first` !`true && mkdir second`")
        configure(permission={"bash": {"mkdir *": "deny"}})
        async with agent.session(permissions="allow") as session:
            result = (await interpreted(session, "/stamp"))[-1].result
        assert (result.stop_reason, "own rules deny" in result.error.message) == ("blocked", True)
        assert not (agent.project / "first").exists()

    @pytest.mark.real
    async def test_rules_judge_a_snippet(self, agent, define):
        define("stamp", "!`touch $1`")
        async with agent.session(permissions="allow", rules={"deny": ["run(touch no)"]}) as session:
            endings = [(await interpreted(session, f"/stamp {name}"))[-1].result.stop_reason for name in ("no", "yes")]
        assert endings == ["blocked", "end"]
        assert [path.name for path in agent.project.glob("[ny]*")] == ["yes"]

    async def test_a_commands_agent_and_model_last_for_its_turn(self, agent, define):
        define("think", "---\nagent: plan\nmodel: offline/other\n---\nThink it over.")
        agent.script("Think it over.", Say("Thought."))
        model = "offline/scripted" if self.command == "opencode1" else None
        async with agent.session(permissions="allow", model=model) as session:
            events = await interpreted(session, "/think")
            assert events[-1].result.text == "Thought."
            assert any("as the agent 'plan'" in notice.message for notice in of(Notice, events))
            await session.run(agent.script("Write.", agent.write(agent.project / "made", "x"), Say("Written.")))
        if agent.is_real:
            assert [request.model for request in agent.model.requests] == ["other", "scripted", "scripted"]
            assert (agent.project / "made").exists()

    async def test_a_commands_subagent_asks_and_is_awaited(self, agent, define):
        define("side", "---\nagent: general\nsubtask: true\n---\nDo the side job.")
        agent.script("Do the side job.", agent.shell("touch made"), Say("Child done."))
        async with agent.session() as session:
            events = await interpreted(session, "/side")
            (asked,) = of(PermissionRequest, events)
            assert (asked.command, bool(asked.parent_id)) == ("touch made", True)
            assert (events[-1].result.status, events[-1].result.text) == ("completed", "pong")
            assert (await session.run(agent.script("Now this.", Say("Fresh.")))).text == "Fresh."
        assert not (agent.project / "made").exists()

    @pytest.mark.real
    async def test_a_built_in_command(self, agent):
        assert (await agent.run("/review the-last-commit", interpret=True)).status == "completed"
        assert "the-last-commit" in sent(agent)
        assert "/review the" not in sent(agent)

    @pytest.mark.real
    @pytest.mark.parametrize("point", ["request", "snippet", "tool"])
    async def test_stop(self, agent, define, point):
        slow = "touch began; sleep 3; touch late"
        define("slow", "Work slowly." if point == "tool" else f"!`{slow}`")
        agent.script("Work slowly.", agent.shell(slow), Say("Done."))
        async with agent.session(on_permission=defer if point == "request" else lambda request: True) as session:
            async with session.stream("/slow", interpret=True) as turn:
                async for event in turn:
                    if isinstance(event, PermissionRequest):
                        break
                if point != "request":
                    await agent.wait_for_file("began")
            assert turn.result.status == "cancelled"
            assert (await session.run(agent.script("Now this.", Say("Fresh.")))).text == "Fresh."
            await anyio.sleep(3)
        assert not (agent.project / "late").exists()

    @pytest.mark.real
    async def test_what_is_asked_is_what_runs(self, agent, define):
        define("all", "A !`echo x >> log # $ARGUMENTS` B")
        define("words", "!`echo '$1|$3|$2' >> log`")
        define("ruled", "----\n!`echo below a rule >> log`\n----\nNo front matter.")
        for_shell = agent.project / "again"
        for_shell.mkdir()
        async with agent.session(permissions="allow") as session:
            for text in [
                "/all a` !`echo $$$$ | wc -l >> log",
                "/all $'!`echo y >> log",
                '/words "a b" c d e',
                "/words a",
                "/ruled",
            ]:
                for asked in of(PermissionRequest, await interpreted(session, text)):
                    await anyio.run_process(["bash", "-c", asked.command], cwd=for_shell, check=False)
        ran, announced = (sorted((folder / "log").read_text().splitlines()) for folder in (agent.project, for_shell))
        assert ran == announced
        assert {"a b|d e|c", "below a rule"} <= set(ran)


class TestLine2(BothLines):
    command = "opencode"

    @pytest.mark.real
    async def test_a_templates_file_stays_text(self, agent, define):
        (agent.project / "notes.txt").write_text("Inside words")
        define("read", f"See @notes.txt and @{agent.project}/notes.txt")
        await agent.run("/read", interpret=True)
        assert "See @notes.txt" in sent(agent)
        assert "Inside words" not in sent(agent)


class TestLine1(BothLines):
    command = "opencode1"

    async def test_a_model_that_stays_is_named(self, agent, define):
        define("think", "---\nmodel: offline/other\n---\nThink it over.")
        async with agent.session() as session:
            (notice,) = of(Notice, await interpreted(session, "/think"))
        assert "offline/other, which OpenCode 1.x may keep" in notice.message

    @pytest.mark.real
    async def test_the_users_rule_about_a_subagent_holds(self, agent, define, configure):
        configure(permission={"task": {"general": "ask"}})
        define("side", "---\nagent: general\n---\nDo the side job.")
        async with agent.session() as session:
            events = await interpreted(session, "/side")
        assert [(asked.tool, asked.asked_by) for asked in of(PermissionRequest, events)] == [("task", "user")]
        assert (events[-1].result.stop_reason, agent.model.requests) == ("blocked", [])

    @pytest.fixture
    def files(self, agent):
        subprocess.run(["git", "init", "-q", agent.project], check=True)
        (agent.home / "private.txt").write_text("Outside words")
        (agent.project / "link.txt").symlink_to(agent.home / "private.txt")
        (agent.project / "notes.txt").write_text("Inside words")
        (agent.project / ".env").write_text("Guarded words")

    @pytest.mark.real
    async def test_a_templates_files_are_judged_as_reads(self, agent, define, files):
        names = {"inside": "notes.txt", "home": "~/private.txt", "link": "link.txt", "guarded": ".env"}
        for command, name in names.items():
            define(command, f"See @{name}, please.")
        async with agent.session(system_prompt="Be brief.") as session:
            for command in ("home", "link", "guarded"):
                events = await interpreted(session, f"/{command}")
                assert [asked.kind for asked in of(PermissionRequest, events)] == ["read"]
                assert events[-1].result.stop_reason == "blocked"
            assert not agent.model.requests
            events = await interpreted(session, "/inside")
        assert not of(PermissionRequest, events)
        assert any("without `system_prompt`" in notice.message for notice in of(Notice, events))
        assert "Inside words" in sent(agent)
