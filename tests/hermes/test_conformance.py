from acp_stand_ins import ChangesFiles

from hagicode_testing.conformance import Conformance


class TestHermes(Conformance, ChangesFiles):
    """Hermes has no default model: its setup asks for one."""

    provider = "hermes"
    file_tools = ("read_file", "patch", "path", {"mode": "replace"})

    async def test_interpret(self, agent):
        result = await agent.run("/help", interpret=True)
        assert "/model" in result.text and not agent.model.requests

    def gated(self, agent, command):
        return agent.shell(f"rm -rf junk && {command}")
