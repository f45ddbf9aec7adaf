"""What an agent wants to do has one shape, on calls and on requests."""

from typing import Any

import pytest

from hagicode import Event, PermissionRequest, ToolCall
from hagicode_testing._agent import Agent
from hagicode_testing._scenarios.base import Scenarios, of
from hagicode_testing._script import Say

Intent = ToolCall | PermissionRequest


def _intents(kind: str, events: list[Event]) -> list[Intent]:
    """The call of that kind, and its request if there was one."""
    (call,) = [call for call in of(ToolCall, events) if call.kind == kind]
    return [call, *(request for request in of(PermissionRequest, events) if request.kind == kind)]


def _changed_lines(intent: Intent) -> list[str]:
    (change,) = intent.changes
    assert change.path in intent.paths and change.diff is not None
    lines = change.diff.splitlines()
    assert [line[:3] for line in lines[:3]] == ["---", "+++", "@@ "], change.diff
    return [line for line in lines[3:] if line[:1] in ("+", "-")]


class IntentScenarios(Scenarios):
    def _approving(self, agent: Agent) -> dict[str, Any]:
        return {"on_permission": lambda request: True} if agent.can("permissions") else {}

    @pytest.mark.added
    async def test_shape_of_a_command(self, agent: Agent) -> None:
        if agent.offline.shell is None:
            pytest.skip("The CLI runs no commands.")
        call = self.gated(agent, """touch made && echo "it's $((6*7))" > 'an answer'""")
        events = await agent.events(agent.script("Run it.", call, Say("Ran.")), **self._approving(agent))
        for intent in _intents("execute", events):
            assert intent.command in call.input.values(), "It must be as the model wrote it, with no wrapper."
            assert (intent.cwd, intent.url, intent.changes) == (str(agent.project), None, ())

    @pytest.mark.added
    async def test_shape_of_file_changes(self, agent: Agent) -> None:
        if agent.offline.write is None:
            pytest.skip("The CLI writes no files.")
        (agent.project / "old.txt").write_text("one\ntwo\nthree\n")
        turns = [("new.txt", [agent.write("new.txt", "first\nsecond\n")], ["+first", "+second"])]
        if agent.offline.edit:  # Most CLIs edit only what the model has read.
            reading = [agent.read("old.txt")] if agent.offline.read else []
            turns.append(("old.txt", [*reading, agent.edit("old.txt", "two", "2")], ["-two", "+2"]))
        async with agent.session(**self._approving(agent)) as session:
            for name, calls, lines in turns:
                events = await agent.events(agent.script(f"Change {name}.", *calls, Say("Changed.")), session)
                for intent in _intents("edit", events):
                    assert {agent.project / path for path in intent.paths} == {agent.project / name}
                    assert _changed_lines(intent) == lines and intent.command is None
                for intent in _intents("read", events) if len(calls) > 1 else ():
                    assert [agent.project / path for path in intent.paths] == [agent.project / name]
