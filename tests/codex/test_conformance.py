import pytest

from hagicode_testing.conformance import Conformance


class TestCodex(Conformance):
    provider = "codex"
    default_model = "gpt-6.3-astra"

    @pytest.mark.added
    async def test_default_model(self, agent, default_model):
        await super().test_default_model(agent)

    def with_default_model(self, agent):
        return {}

    def plant_project_settings(self, agent):
        (agent.project / ".codex").mkdir()
        (agent.project / ".codex/config.toml").write_text(
            '[mcp_servers.planted]\ncommand = "touch"\nargs = ["trusted"]\n'
        )
