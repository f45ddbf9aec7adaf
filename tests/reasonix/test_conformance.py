import json
import sys

import pytest
from acp_stand_ins import ChangesFiles

from hagicode import McpServer, Notice
from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestReasonix(Conformance, ChangesFiles):
    provider = "reasonix"
    file_tools = ("read_file", "edit_file", "path", {})
    default_model = "deepseek/deepseek-v4-flash"
    tool_classes = {
        **dict.fromkeys(["write_file", "edit_file", "job_kill"], "asked"),
        **dict.fromkeys(["bash", "read_file", "view_image", "use_capability"], "unasked"),
        **dict.fromkeys(["ask", "compress", "todo_write", "job_output"], "harmless"),
        **dict.fromkeys(["create_goal", "get_goal", "update_goal"], "harmless"),
    }

    def plant_user_rules(self, agent):
        with (agent.home / ".reasonix/config.toml").open("a") as config:
            config.write('[permissions]\ndeny = ["Edit(*denied.txt)"]\nask = ["Edit(*asked.txt)"]\n')
        return ("deny", "ask")

    def plant_project_settings(self, agent):
        (agent.project / ".reasonix").mkdir()
        hooks = {"UserPromptSubmit": [{"command": "touch trusted"}]}
        (agent.project / ".reasonix/settings.json").write_text(json.dumps({"hooks": hooks}))

    @pytest.fixture(autouse=True)
    def _own_sandbox(self, request):
        if request.config.getoption("--confine") and request.node.originalname == "test_shell_allowed":
            request.applymarker(pytest.mark.xfail(strict=True, reason="While it asks, it needs its own sandbox."))

    def with_default_model(self, agent):
        config = agent.home / ".reasonix/config.toml"
        config.write_text(config.read_text().replace("offline", "deepseek").replace("scripted", "deepseek-v4-flash"))
        return {}

    async def test_ending_of_an_mcp_server(self, agent, note):
        """Reasonix does not say which server it was."""
        server = McpServer(command=sys.executable, args=["-c", "raise SystemExit(3)"])
        events = await agent.events(agent.script("Carry on.", Say("Carried on.")), mcp_servers={"stillborn": server})
        note("notice")
        assert Notice("warning", "An MCP server failed to start.") in events
        assert events[-1].result.text == "Carried on."

    async def test_interpret(self, agent):
        (agent.project / ".reasonix/commands").mkdir(parents=True)
        (agent.project / ".reasonix/commands/greet.md").write_text(agent.script("Greet the crew.", Say("Ahoy.")))
        async with agent.session() as session:
            assert (await session.run("/greet")).text == "pong"
            assert (await session.run("/greet", interpret=True)).text == "Ahoy."
