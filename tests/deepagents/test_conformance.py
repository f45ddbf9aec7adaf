import pytest
from acp_stand_ins import ChangesFiles

from hagicode_testing.conformance import Conformance


class TestDeepAgents(Conformance, ChangesFiles):
    provider = "deepagents"
    file_tools = ("read_file", "edit_file", "file_path", {})
    default_model = "openai:gpt-5.6-terra"
    tool_classes = {
        **dict.fromkeys(["read_file", "ls", "glob", "grep"], "unasked"),
        **dict.fromkeys(["execute", "write_file", "edit_file", "delete", "fetch_url", "task"], "asked"),
        **dict.fromkeys(["ask_user", "compact_conversation", "get_current_thread_id"], "harmless"),
        **dict.fromkeys(["get_goal", "get_rubric", "update_goal"], "harmless"),
    }

    def with_default_model(self, agent):
        (agent.home / ".deepagents/config.toml").unlink()
        return {}

    def untold(self, agent):
        """dcode names a server that did not start only in its debug file, not in a frame or on stderr."""
        return {"dead_mcp_server"}

    @pytest.mark.real
    async def test_huge_prompt(self, agent):
        """dcode puts a very long prompt in a file, and tells the model where."""
        await agent.run(f"A long one: {'lorem 漢字 ' * 30_000}end.")
        assert any("too large" in request.text and "A long one:" in request.text for request in agent.model.requests)
