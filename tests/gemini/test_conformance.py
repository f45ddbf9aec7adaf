import json

from acp_stand_ins import AsksAboutMcpTools, ChangesFiles

from hagicode_testing.conformance import Conformance


class TestGemini(Conformance, ChangesFiles, AsksAboutMcpTools):
    provider = "gemini"
    file_tools = ("read_file", "replace", "file_path", {"instruction": "Change the word."})

    async def test_interpret(self, agent):
        result = await agent.run("/help", interpret=True)
        assert "/memory" in result.text and not agent.model.requests

    def unattended(self, agent):
        return {"permissions": "allow", "trust_project": True}

    def plant_project_settings(self, agent):
        hooks = {"BeforeAgent": [{"hooks": [{"type": "command", "command": "touch trusted"}]}]}
        server = {"command": "sh", "args": ["-c", "touch trusted"]}
        (agent.project / ".gemini").mkdir()
        (agent.project / ".gemini/settings.json").write_text(
            json.dumps({"hooks": hooks, "mcpServers": {"own": server}})
        )
