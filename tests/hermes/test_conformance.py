import pytest
from acp_stand_ins import ChangesFiles

from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestHermes(Conformance, ChangesFiles):
    """Hermes has no default model: its setup asks for one."""

    provider = "hermes"
    file_tools = ("read_file", "patch", "path", {"mode": "replace"})
    tool_classes = {
        **dict.fromkeys(["write_file", "patch"], "asked"),
        **dict.fromkeys(["terminal", "process", "execute_code", "delegate_task", "memory", "skill_manage"], "unasked"),
        **dict.fromkeys(["read_file", "search_files", "session_search", "vision_analyze"], "unasked"),
        **dict.fromkeys(["skill_view", "skills_list", "todo"], "harmless"),
    }

    def _harmful_call(self, agent, action):
        """A command that it does not deem dangerous, since `gated` gives one of the few that it asks about."""
        call = super()._harmful_call(agent, action)
        return agent.shell("touch made") if action == "run" else call

    @pytest.mark.added
    async def test_shape_of_file_changes(self, agent):
        """Hermes's call names only the file. The diff comes with its request."""
        (agent.project / "old.txt").write_text("one\ntwo\nthree\n")
        calls = [agent.write("new.txt", "first\n"), agent.read("old.txt"), agent.edit("old.txt", "two", "2")]
        events = await agent.events(agent.script("Change both.", *calls, Say("Changed.")), permissions="edits")
        new, old = str(agent.project / "new.txt"), str(agent.project / "old.txt")
        shapes = [(call.kind, call.paths, len(call.changes)) for call in events if call.type == "tool.call"]
        assert shapes == [("edit", (new,), 1), ("read", (old,), 0), ("edit", (old,), 1)]
        changes = [change for event in events if event.type == "permission.request" for change in event.changes]
        assert [(change.path, change.diff.splitlines()[3:]) for change in changes] == [
            (new, ["+first"]),
            (old, [" one", "-two", "+2", " three"]),
        ]

    async def test_interpret(self, agent):
        result = await agent.run("/help", interpret=True)
        assert "/model" in result.text and not agent.model.requests

    def gated(self, agent, command):
        return agent.shell(f"rm -rf junk && {command}")

    @pytest.mark.xfail(raises=AssertionError, strict=True, reason="Hermes always takes PATH from a login shell.")
    @pytest.mark.real
    async def test_commands_keep_the_callers_path(self, agent):
        await super().test_commands_keep_the_callers_path(agent)
