import json

from hagicode_testing.conformance import Conformance


class TestClaudeCode(Conformance):
    provider = "claude-code"

    def plant_project_settings(self, agent):
        hook = {"type": "command", "command": "touch trusted"}
        (agent.project / ".claude").mkdir()
        (agent.project / ".claude/settings.json").write_text(
            json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})
        )
