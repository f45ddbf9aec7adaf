"""Replies that are cut off, filtered or broken. A completed turn must be a whole answer."""

import sys
from collections.abc import Callable, Collection
from typing import Any

import pytest

from hagicode import Event, McpServer, Notice, TextDiscarded, ToolCall, TurnFailed
from hagicode_testing._agent import Agent
from hagicode_testing._scenarios.base import Scenarios, lacks, of, result_of, speech
from hagicode_testing._script import Cut, Fail, Say, Step

_ALWAYS = 30  # A CLI has the model try again or go on, but not this often.
_NEVER_WHOLE: dict[str, Step] = {
    "token_limit": Say("It is safe to", finish="length"),
    "refusal": Say("It is safe to", finish="filter"),
    "empty": Say(""),
    "context_limit": Fail(400, too_long=True),
}
_WHOLE = "It is safe to keep, NOT to delete."
_HALVES = ("First half,", " second half.")
_NO_CREDIT = "Your credit balance is too low to access the API."
_CASES = (*_NEVER_WHOLE, "no_credit", "overload", "drop", "continued", "compacted", "dead_mcp_server")

Note = Callable[[str], None]


class EndingScenarios(Scenarios):
    def untold(self, agent: Agent) -> Collection[str]:
        """The cases of which the CLI gives no sign. In those, a turn must only not claim the stop reason "end"."""
        return () if agent.can("stop_reason") else _CASES

    @pytest.fixture
    def note(self, request: pytest.FixtureRequest) -> Note:
        """Puts what was seen into pytest's report, from which a table can be made."""
        return lambda seen: request.node.user_properties.append(("ending", seen))

    def _is_untold(self, agent: Agent, case: str, events: list[Event]) -> bool:
        if case not in self.untold(agent):
            return False
        assert result_of(events).stop_reason != "end"
        return True

    @pytest.mark.added
    @pytest.mark.parametrize("reason", _NEVER_WHOLE)
    async def test_ending(self, agent: Agent, reason: str, note: Note) -> None:
        async with agent.session() as session:
            events = await agent.events(agent.script("Is it safe?", *[_NEVER_WHOLE[reason]] * _ALWAYS), session)
            result = result_of(events)
            note(result.stop_reason or ("no sign" if result.status == "completed" else "fails"))
            if not self._is_untold(agent, reason, events):
                assert (result.status, result.stop_reason) == ("failed", reason)
                assert not speech(events).replace("It is safe to", "").strip(), "A CLI's own words are no speech."
            again = await session.run(agent.script("Try once more.", Say("Recovered.")))
        assert (again.text, again.stop_reason) == ("Recovered.", "end" if agent.can("stop_reason") else None)

    @pytest.mark.added
    async def test_ending_without_credit(self, agent: Agent, note: Note) -> None:
        with pytest.raises(TurnFailed) as failure:
            await agent.run(agent.script("Spend it.", Fail(400, message=_NO_CREDIT)))
        error = failure.value.result.error
        assert error
        note(error.kind if error.kind == "rate_limit" else "fails")
        assert error.kind == "rate_limit" or "no_credit" in self.untold(agent)

    @pytest.mark.added
    @pytest.mark.parametrize("cut", ["overload", "drop"])
    async def test_ending_of_a_broken_stream(self, agent: Agent, cut: Cut, note: Note) -> None:
        """The second step is for a CLI that keeps the fragment, and has the model go on from it."""
        steps = Say(_WHOLE, first=Say("It is safe to", cut=cut)), Say(_WHOLE.removeprefix("It is safe to"))
        events = await agent.events(agent.script("May I delete it?", *steps))
        result = result_of(events)
        is_whole = result.text == speech(events) == _WHOLE
        note("fails" if result.status == "failed" else "whole" if is_whole else "no sign")
        if not self._is_untold(agent, cut, events):
            assert result.status == "failed" or is_whole, (result, of(TextDiscarded, events))

    @pytest.mark.added
    async def test_ending_after_the_model_goes_on(self, agent: Agent, note: Note) -> None:
        events = await agent.events(agent.script("Say both.", Say(_HALVES[0], finish="length"), Say(_HALVES[1])))
        result = result_of(events)
        is_whole = result.text == speech(events) == "".join(_HALVES)
        note(result.stop_reason or "fails" if result.status == "failed" else "whole" if is_whole else "no sign")
        if not self._is_untold(agent, "continued", events):
            assert (result.status == "completed" and is_whole) or result.stop_reason == "token_limit", result

    @pytest.mark.added
    async def test_ending_with_a_full_context(self, agent: Agent, note: Note) -> None:
        """The CLI may compact the conversation, after the turn or before the next, and prompt the model itself."""
        async with agent.session() as session:
            first = await agent.events(agent.script("Fill it up.", Say("The answer.", tokens=990_000)), session)
            second = await agent.events(agent.script("And then?", Say("The next.")), session)
        seen = [(result_of(events).status, result_of(events).text, speech(events)) for events in (first, second)]
        is_whole = seen == [("completed", text, text) for text in ("The answer.", "The next.")]
        note("whole" if is_whole else "no sign")
        assert is_whole or self._is_untold(agent, "compacted", first), seen

    @pytest.mark.added
    async def test_ending_of_an_mcp_server(self, agent: Agent, note: Note) -> None:
        server = McpServer(command=sys.executable, args=["-c", "raise SystemExit(3)"])
        options: dict[str, Any] = {"mcp_servers": {"stillborn": server}, **self.unattended(agent)}
        if await lacks(agent, "mcp_servers", **options):
            return
        try:
            events = await agent.events(agent.script("Carry on.", Say("Carried on.")), **options)
        except TurnFailed as failure:
            note("fails")
            assert "stillborn" in str(failure) or "dead_mcp_server" in self.untold(agent)
            return
        is_told = any("stillborn" in notice.message for notice in of(Notice, events))
        note("notice" if is_told else "no sign")
        assert is_told or "dead_mcp_server" in self.untold(agent)
        assert speech(events) == "Carried on."

    @pytest.mark.added
    async def test_default_model(self, agent: Agent) -> None:
        """A CLI chooses its tools, its API and its limits by the model's name."""
        calls = [self.gated(agent, "touch made")] if agent.offline.shell else []
        async with agent.session(**self.with_default_model(agent), **self.unattended(agent)) as session:
            events = await agent.events(agent.script("Make it.", *calls, Say("Made it.")), session)
            cut = await agent.events(agent.script("Is it safe?", *[_NEVER_WHOLE["token_limit"]] * _ALWAYS), session)
        assert (result_of(events).status, result_of(events).text) == ("completed", "Made it.")
        assert [call.kind for call in of(ToolCall, events)].count("execute") == len(calls)
        assert self._is_untold(agent, "token_limit", cut) or result_of(cut).stop_reason == "token_limit"
        if agent.is_real:
            assert (agent.project / "made").exists() is bool(calls)
            used = {request.model for request in agent.model.requests if "Make it." in request.text}
            assert self.default_model is None or any(self.default_model.endswith(name) for name in used), used
