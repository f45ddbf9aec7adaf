import pytest
from acp_stand_ins import ChangesFiles

from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestDsh(Conformance, ChangesFiles):
    provider = "dsh"
    file_tools = (
        "read",
        "edit",
        "file_path",
        {"sandbox_permissions": "workspace-write", "justification": "To change it."},
    )
    tool_classes = {
        "bash": "unasked",
        **dict.fromkeys(["edit", "write", "read", "read_image", "glob", "grep", "web_fetch", "web_search"], "asked"),
        **dict.fromkeys(["create_goal", "get_goal", "update_goal", "exit_plan_mode", "todo_write"], "harmless"),
        **dict.fromkeys(["job_kill", "job_list", "job_output", "skill", "working_directory", "workflow"], "harmless"),
        **dict.fromkeys(["subagent", "subagent_fork", "interrupt_agent", "list_agents", "send_message"], "harmless"),
    }
    default_model = "deepseek-v4-flash"

    def with_default_model(self, agent):
        return {}

    @pytest.fixture(autouse=True)
    def _quick_retries(self, agent):
        (agent.home / ".dsh").mkdir()
        retries = "{mode: normal, backoff: {initialDelayMs: 20}}"
        (agent.home / ".dsh/cordis.patch.yml").write_text(f"[{{id: llm-deepseek, config: {{retryPolicy: {retries}}}}}]")

    async def test_model(self, agent):
        prompt = agent.script("Which model?", Say("Another."))
        assert (await agent.run(prompt, model_provider="deepseek-official", model="deepseek-v4-pro")).text == "Another."
        assert not agent.is_real or "deepseek-v4-pro" in {request.model for request in agent.model.requests}
