import json
from typing import ClassVar

import pytest

from hagicode_testing.conformance import Conformance


class TestClaudeCode(Conformance):
    provider = "claude-code"
    default_model = "claude-opus-5-6"
    tool_classes: ClassVar = {
        **dict.fromkeys(("Bash", "Monitor", "Read", "Write", "Edit", "NotebookEdit", "WebFetch", "WebSearch"), "asked"),
        **dict.fromkeys(("EnterWorktree", "ExitWorktree", "CronCreate", "CronDelete", "ScheduleWakeup"), "asked"),
        **dict.fromkeys(("SendMessage", "Workflow", "ExitPlanMode"), "asked"),
        **dict.fromkeys(("AskUserQuestion", "CronList", "ReportFindings", "Skill", "TaskStop"), "harmless"),
        **dict.fromkeys(("ToolSearch", "DeferredToolPlaceholder"), "harmless"),
        **dict.fromkeys(("TaskCreate", "TaskGet", "TaskList", "TaskUpdate"), "harmless"),
        **dict.fromkeys(("Agent", "EnterPlanMode", "ListAgents"), "unasked"),
    }

    def with_default_model(self, agent):
        """`Offline` names no model, so every scenario runs on the default one."""
        return {}

    @pytest.mark.real
    async def test_every_tool_is_classed(self, agent, request):
        """Also those that the CLI keeps behind its tool search, or gives only to older models."""
        await agent.run("Show them all.", env={"ENABLE_TOOL_SEARCH": "false"})
        await agent.run("And yours.", model="claude-haiku-4-5", env={"ENABLE_TOOL_SEARCH": "false"})
        assert {"EnterWorktree", "TaskCreate"} <= agent.model.requests[-1].tools
        await super().test_every_tool_is_classed(agent, request)

    def plant_user_rules(self, agent):
        rules = {"deny": ["Edit(**/denied.txt)"], "ask": ["Edit(**/asked.txt)"]}
        (agent.home / ".claude").mkdir()
        (agent.home / ".claude/settings.json").write_text(json.dumps({"permissions": rules}))
        return {"deny", "ask"}

    def plant_project_settings(self, agent):
        hook = {"type": "command", "command": "touch trusted"}
        (agent.project / ".claude").mkdir()
        (agent.project / ".claude/settings.json").write_text(
            json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})
        )
