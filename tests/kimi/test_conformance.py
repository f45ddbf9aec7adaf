from acp_stand_ins import AsksAboutMcpTools, ChangesFiles

from hagicode_testing.conformance import Conformance


class TestKimi(Conformance, ChangesFiles, AsksAboutMcpTools):
    provider = "kimi"
    file_tools = ("Read", "Edit", "path", {})

    async def test_interpret(self, agent):
        result = await agent.run("/help", interpret=True)
        assert result.text not in ("", "pong") and not agent.model.requests
