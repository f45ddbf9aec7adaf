"""Permissions and questions."""

import anyio
import pytest

import hagicode
from hagicode import Choice, PermissionRequest, Question, QuestionRequest, ToolCall, ToolResult
from hagicode_testing._agent import Agent
from hagicode_testing._scenarios.base import Scenarios, lacks, of, outcomes, result_of
from hagicode_testing._script import Say

QUESTION = Question("Which colour?", "Colour", (Choice("Crimson", "warm"), Choice("Teal", "cool")))


def _assert_made(agent: Agent, name: str, expected: bool) -> None:
    if agent.is_real:
        assert (agent.project / name).exists() is expected


class RequestScenarios(Scenarios):
    def _touch(self, agent: Agent) -> str:
        return agent.script("Make the file.", self.gated(agent, "touch made && echo out-$((6*7))"), Say("Finished."))

    @pytest.mark.smoke
    async def test_shell_allowed(self, agent: Agent) -> None:
        asked: list[PermissionRequest] = []

        def approve(request: PermissionRequest) -> bool:
            asked.append(request)
            _assert_made(agent, "made", False)
            return True

        if await lacks(agent, "permissions", on_permission=approve):
            return
        events = await agent.events(self._touch(agent), on_permission=approve)
        (call,), (outcome,) = of(ToolCall, events), of(ToolResult, events)
        assert asked == of(PermissionRequest, events) and outcomes(events) == ["allowed"]
        assert (call.kind, asked[0].kind) == ("execute", "execute")
        assert "touch made" in str(asked[0].input) and "touch made" in str(call.input)
        assert "out-42" in outcome.output and not outcome.is_error
        assert (result_of(events).status, result_of(events).text) == ("completed", "Finished.")
        _assert_made(agent, "made", True)

    @pytest.mark.smoke
    async def test_shell_denied_without_a_handler(self, agent: Agent) -> None:
        if await lacks(agent, "permissions", permissions="edits"):
            return
        events = await agent.events(self._touch(agent))
        assert outcomes(events) == ["denied"]
        assert [outcome.is_error for outcome in of(ToolResult, events)] == [True]
        assert result_of(events).status == "completed"
        _assert_made(agent, "made", False)

    async def test_permissions_allow(self, agent: Agent) -> None:
        if await lacks(agent, "permissions", permissions="allow"):
            return
        events = await agent.events(self._touch(agent), permissions="allow")
        assert ["out-42" in outcome.output for outcome in of(ToolResult, events)] == [True]
        _assert_made(agent, "made", True)

    async def test_edit_denied_without_a_handler(self, agent: Agent) -> None:
        if await lacks(agent, "permissions", permissions="edits"):
            return
        events = await agent.events(agent.script("Write it.", agent.write("inside.txt", "x"), Say("Finished.")))
        assert outcomes(events) == ["denied"] and of(PermissionRequest, events)[0].kind == "edit"
        _assert_made(agent, "inside.txt", False)

    async def test_permissions_edits(self, agent: Agent) -> None:
        if await lacks(agent, "permissions", permissions="edits"):
            return
        async with agent.session(permissions="edits") as session:
            for prompt, name, allowed in [
                (agent.script("Write inside.", agent.write("inside.txt", "x"), Say("Done.")), "inside.txt", True),
                (
                    agent.script("Write outside.", agent.write(agent.home / "out.txt", "x"), Say("Done.")),
                    "../out.txt",
                    False,
                ),
                (self._touch(agent), "made", False),
            ]:
                events = await agent.events(prompt, session)
                assert [outcome.is_error for outcome in of(ToolResult, events)] == [not allowed], prompt
                _assert_made(agent, name, allowed)

    async def test_rewritten_input(self, agent: Agent) -> None:
        if await lacks(agent, "permissions", on_permission=hagicode.defer):
            return
        other = hagicode.Allow(dict(self.gated(agent, "touch other && echo rewritten").input))
        async with agent.session(on_permission=hagicode.defer) as session, session.stream(self._touch(agent)) as turn:
            events = []
            async for event in turn:
                events.append(event)
                if isinstance(event, PermissionRequest) and agent.can("rewrite_input"):
                    assert await session.answer(event.id, other)
                elif isinstance(event, PermissionRequest):
                    with pytest.raises(hagicode.Unsupported):
                        await session.answer(event.id, other)
                    assert await session.answer(event.id, hagicode.Deny("Not this one."))
        assert ("rewritten" in of(ToolResult, events)[0].output) is agent.can("rewrite_input")
        _assert_made(agent, "other", agent.can("rewrite_input"))
        _assert_made(agent, "made", False)

    @pytest.mark.parametrize("outcome", ["answered", "declined", "timed_out"])
    async def test_question(self, agent: Agent, outcome: str) -> None:
        if not agent.can("questions"):
            assert agent.offline.ask is None, "The CLI has a question tool, so declare the capability."
            return

        async def answer(request: QuestionRequest) -> dict[str, str] | None:
            if outcome == "timed_out":
                await anyio.sleep_forever()
            return {request.questions[0].text: "Teal"} if outcome == "answered" else None

        prompt = agent.script("Ask me.", agent.ask(QUESTION), Say("Heard: {result}"))
        events = await agent.events(prompt, on_question=answer, answer_timeout=0.1 if outcome == "timed_out" else 60)
        ((question,),) = [request.questions for request in of(QuestionRequest, events)]
        assert question.text == QUESTION.text and [choice.label for choice in question.options] == ["Crimson", "Teal"]
        assert outcomes(events) == [outcome] and result_of(events).status == "completed"
        assert ("Teal" in result_of(events).text) is (outcome == "answered")
        assert "Crimson" not in result_of(events).text
