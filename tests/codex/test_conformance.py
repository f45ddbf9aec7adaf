from hagicode_testing.conformance import Conformance


class TestCodex(Conformance):
    provider = "codex"

    def plant_project_settings(self, agent):
        (agent.project / ".codex").mkdir()
        (agent.project / ".codex/config.toml").write_text(
            '[mcp_servers.planted]\ncommand = "touch"\nargs = ["trusted"]\n'
        )
