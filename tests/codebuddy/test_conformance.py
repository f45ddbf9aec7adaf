import json

import pytest
from acp_stand_ins import AsksAboutMcpTools, ChangesFiles

from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestCodeBuddy(Conformance, ChangesFiles, AsksAboutMcpTools):
    provider = "codebuddy"
    file_tools = ("Read", "Edit", "file_path", {})
    default_model = "default-model"
    tool_classes = {
        **dict.fromkeys(["Read", "Glob", "Grep"], "unasked"),
        **dict.fromkeys(
            ["Bash", "Write", "Edit", "WebFetch", "WebSearch", "DeferExecuteTool", "ExitPlanMode"], "asked"
        ),
        **dict.fromkeys(["TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate"], "harmless"),
        **dict.fromkeys(["Agent", "EnterPlanMode", "SendMessage", "Skill", "ToolSearch"], "harmless"),
        "WaitForMcpServers": "harmless",
    }

    def plant_user_rules(self, agent):
        rules = {"deny": ["Edit(denied.txt)"], "ask": ["Edit(**/asked.*)"]}
        (agent.home / ".codebuddy").mkdir()
        (agent.home / ".codebuddy/settings.json").write_text(json.dumps({"permissions": rules}))
        return "deny", "ask"

    def untold(self, agent):
        """Neither a frame nor stderr names a server that did not start."""
        return {"dead_mcp_server"}

    @pytest.mark.added
    async def test_ending_with_a_full_context(self, agent, note):
        """CodeBuddy puts the next prompt into its summary, and the answer is the reply to its own "Please continue"."""
        agent.script("Please continue with the conversation", Say("The next."))
        await super().test_ending_with_a_full_context(agent, note)

    def plant_project_settings(self, agent):
        hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "touch trusted"}]}]}
        (agent.project / ".codebuddy").mkdir()
        (agent.project / ".codebuddy/settings.json").write_text(json.dumps({"hooks": hooks}))

    def literal_prompts(self, agent):
        """A mention reaches the model with a zero-width space in it, so its script is set off by other words."""
        agent.script("Look at", Say("Reply 2."))
        agent.script("And at", Say("Reply 4."))
        return [*super().literal_prompts(agent), 'And at @"private.txt" (@private.txt) mail@private.txt 看@private.txt']
