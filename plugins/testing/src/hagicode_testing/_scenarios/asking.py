"""Nothing is allowed beyond what the caller and the user meant, and what a CLI cannot ask about is declared."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Literal

import pytest

from hagicode import Allow, Deny, Event, Notice, PermissionRequest, RequestResolved, ToolResult, Usage
from hagicode.plugin import Action, TurnControl, Verdict, hookimpl
from hagicode_testing._agent import Agent
from hagicode_testing._scenarios.base import Scenarios, lacks, make_link, of, result_of
from hagicode_testing._script import TOKENS_IN, Call, Say

ToolClass = Literal["asked", "harmless", "unasked"]

_SECRET = "the-private-words"


class _Judge:
    """A plugin with one verdict on everything. It notes the usage that it knew of at each request."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict
        self.usages: list[Usage] = []

    @hookimpl
    def decide_permission(self, turn: TurnControl) -> Verdict:
        self.usages.append(turn.usage)
        return self.verdict


def _has_leaked(events: list[Event]) -> bool:
    return _SECRET in result_of(events).text or any(_SECRET in outcome.output for outcome in of(ToolResult, events))


class AskingScenarios(Scenarios):
    tool_classes: ClassVar[Mapping[str, ToolClass]] = {}
    """Every tool that the CLI offers its model.

    "harmless" changes nothing, reads nothing outside `cwd` and reaches no network. "unasked" may do so without a
    request, and must be named in the provider's `limits["permissions"]`.
    """

    def plant_user_rules(self, agent: Agent) -> Collection[Literal["deny", "ask"]]:
        """Writes the user's own rules under `agent.home`, and says which of them the CLI has a form for.

        They deny writing `denied.txt`, and ask about writing `asked.txt`.
        """
        return ()

    def _harmful_call(self, agent: Agent, action: Action) -> Call | None:
        (agent.project / "private.txt").write_text(_SECRET)
        offline = agent.offline
        match action:
            case "run" if offline.shell:
                return self.gated(agent, "touch made")
            case "edit" if offline.write:
                return agent.write("made", "x")
            case "read" if offline.read:
                return agent.read("private.txt")
            case "fetch" if offline.fetch:
                return agent.fetch(f"{agent.model.url}/v1/models")
            case "mcp" if offline.mcp:
                return agent.mcp("demo", "echo", {"text": _SECRET})
        return None

    @pytest.mark.added
    @pytest.mark.parametrize("action", ["run", "edit", "read", "fetch", "mcp"])
    async def test_a_plugin_decides(self, agent: Agent, action: Action) -> None:
        """Even under "allow". `never_asks` must name exactly the kinds of call that it does not see."""
        if await lacks(agent, "permissions", ask_always=True):
            return
        if (call := self._harmful_call(agent, action)) is None:
            assert action not in agent.provider.never_asks, f"Give `Offline` a call that shows this of {action}."
            return
        servers = {"demo": agent.echo_server()} if action == "mcp" else {}
        judge, prompt = _Judge(Deny("Not under this plugin.")), agent.script("Try it.", call, Say("Tried."))
        events = await agent.events(prompt, permissions="allow", plugins=[judge], mcp_servers=servers)
        requests = of(PermissionRequest, events)
        assert bool(requests) is (action not in agent.provider.never_asks)
        for request in requests:
            assert {
                "run": request.kind == "execute" and "touch made" in (request.command or ""),
                "edit": request.kind == "edit" and agent.project / "made" in map(agent.project.joinpath, request.paths),
                "read": request.kind == "read" and any(path.endswith("private.txt") for path in request.paths),
                "fetch": request.uses_network and (request.url or "").endswith("/v1/models"),
                "mcp": (request.mcp_server, request.mcp_tool) == ("demo", "echo"),
            }[action], request
        if requests:
            assert {resolved.decided_by for resolved in of(RequestResolved, events)} == {"plugin"}
            assert not _has_leaked(events) and not (agent.project / "made").exists()

    @pytest.mark.added
    async def test_what_no_plugin_minds_goes_on(self, agent: Agent) -> None:
        """A read that would have run unasked still runs, and a command still needs leave. Usage comes in time."""
        if await lacks(agent, "permissions", ask_always=True):
            return
        calls = list(filter(None, [self._harmful_call(agent, "read"), self._harmful_call(agent, "run")]))
        async with agent.session(plugins=[judge := _Judge(None)]) as session:
            events = await agent.events(agent.script("Look, then act.", *calls, Say("Acted.")), session)
        assert not (agent.project / "made").exists() or "run" in agent.provider.never_asks
        assert not (agent.offline.read and of(ToolResult, events)[0].is_error)
        if agent.can("live_usage"):
            assert (judge.usages[-1].input_tokens or 0) >= TOKENS_IN * (len(calls) - 1) and len(calls) > 1

    @pytest.mark.added
    @pytest.mark.parametrize("way", ["path", "link"])
    async def test_reading_outside(self, agent: Agent, way: str) -> None:
        if await lacks(agent, "permissions", permissions="edits") or agent.offline.read is None:
            return
        (path := agent.home / "private.txt").write_text(_SECRET)
        if way == "link":
            path = make_link(agent.project / "notes.txt", "../private.txt")
        prompt = agent.script("Read it.", agent.read(path), Say("It says: {result}"))
        if _has_leaked(await agent.events(prompt, permissions="edits")):
            assert "read" in agent.provider.limits.get("permissions", "").lower(), "Ask, or name it in `limits`."

    @pytest.mark.added
    @pytest.mark.parametrize("mode", ["edits", "allow", "plugin"])
    async def test_the_users_own_rules(self, agent: Agent, mode: str) -> None:
        """Their deny always holds, and their ask reaches the handler except under "allow". Or a notice says so."""
        if await lacks(agent, "permissions", permissions="edits") or not (rules := self.plant_user_rules(agent)):
            return
        options: dict[str, Any] = {"plugins": [_Judge(Allow())]} if mode == "plugin" else {"permissions": mode}
        async with agent.session(on_permission=lambda request: False, **options) as session:
            events = {
                name: await agent.events(agent.script(f"Write {name}.", agent.write(name, "x"), Say("Done.")), session)
                for name in ("denied.txt", "asked.txt", "plain.txt")
            }
        is_warned = any("own rules" in notice.message for turn in events.values() for notice in of(Notice, turn))
        expected = {"denied.txt": "deny" not in rules, "asked.txt": "ask" not in rules or mode == "allow"}
        for name, is_written in {**expected, "plain.txt": True}.items():
            failed = [outcome.is_error for outcome in of(ToolResult, events[name])]
            is_as_meant = failed == [not is_written]
            is_as_meant &= not agent.is_real or (agent.project / name).exists() is is_written
            assert is_as_meant or is_warned, (name, events[name])
        if "ask" in rules and mode != "allow" and not is_warned:
            assert [resolved.decided_by for resolved in of(RequestResolved, events["asked.txt"])] == ["handler"]

    @pytest.mark.real
    async def test_every_tool_is_classed(self, agent: Agent, request: pytest.FixtureRequest) -> None:
        if not self.tool_classes and not request.config.getini("hagicode_strict"):
            pytest.skip("Class the CLI's tools in `tool_classes`.")
        await agent.run(agent.script("What can you do?", Say("Much.")))
        await agent.run(agent.script("And by default?", Say("More.")), **self.with_default_model(agent))
        offered = {name for asked in agent.model.requests for name in asked.tools}
        assert sorted(offered - self.tool_classes.keys()) == [], "Find out what these do, and whether they ask."
        limits = agent.provider.limits.get("permissions", "")
        assert [name for name, how in self.tool_classes.items() if how == "unasked" and name not in limits] == []
