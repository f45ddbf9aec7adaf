import json

from hagicode_testing.conformance import Conformance


class TestClaudeCode(Conformance):
    provider = "claude-code"
    default_model = "claude-opus-5-6"

    def with_default_model(self, agent):
        """`Offline` names no model, so every scenario runs on the default one."""
        return {}

    def plant_project_settings(self, agent):
        hook = {"type": "command", "command": "touch trusted"}
        (agent.project / ".claude").mkdir()
        (agent.project / ".claude/settings.json").write_text(
            json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})
        )
