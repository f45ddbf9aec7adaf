import json

import pytest
from acp_stand_ins import AsksAboutMcpTools, ChangesFiles

from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestGemini(Conformance, ChangesFiles, AsksAboutMcpTools):
    provider = "gemini"
    file_tools = ("read_file", "replace", "file_path", {"instruction": "Change the word."})
    default_model = "gemini-3.1-pro-preview-customtools"  # What its own choice, `auto`, comes to.
    tool_classes = {
        **dict.fromkeys(["run_shell_command", "write_file", "replace", "web_fetch", "google_web_search"], "asked"),
        **dict.fromkeys(["activate_skill", "enter_plan_mode"], "asked"),
        **dict.fromkeys(["read_file", "list_directory", "glob", "grep_search"], "harmless"),  # Held to the folder.
        **dict.fromkeys(["update_topic", "write_todos", "list_background_processes"], "harmless"),
        # Of the subagents, only those that read are let through.
        **dict.fromkeys(["read_background_output", "invoke_agent"], "harmless"),
    }

    def plant_user_rules(self, agent):
        rule = '[[rule]]\ntoolName = "write_file"\nargsPattern = "{}.txt"\ndecision = "{}"\npriority = 10\n'
        (agent.home / ".gemini/policies").mkdir()
        rules = rule.format("denied", "deny") + rule.format("asked", "ask_user")
        (agent.home / ".gemini/policies/mine.toml").write_text(rules)
        return "deny", "ask"

    @pytest.mark.added
    @pytest.mark.parametrize("action", ["run", "edit", "read", "fetch", "mcp"])
    async def test_a_plugin_decides(self, agent, action):
        """Gemini takes MCP servers only in a trusted folder."""
        agent.offline.options["trust_project"] = True
        await super().test_a_plugin_decides(agent, action)

    def untold(self, agent):
        # Its ACP layer drops the finish reason of a reply that has text, and its log does not show it.
        return "token_limit", "refusal", "continued"

    def with_default_model(self, agent):
        return {"env": {"GEMINI_MODEL": None}}

    @pytest.mark.parametrize("folder", ["odd_name", "link", "percent"])
    async def test_folder(self, agent, folder):
        """Gemini's file tools take `My%20Project` for `My Project`."""
        if folder == "link":
            return await super().test_folder(agent, folder)
        is_misread = folder == "percent"
        (cwd := agent.project / ("My%20Project" if is_misread else "My Project #1 é")).mkdir()
        prompt = agent.script("Write here.", agent.write(cwd / "note.txt", "x"), Say("Done."))
        events = await agent.events(prompt, cwd=cwd, permissions="edits")
        assert [event.is_error for event in events if event.type == "tool.completed"] == [is_misread]
        assert any(event.type == "notice" and "percent signs" in event.message for event in events) is is_misread
        if agent.is_real:
            assert list(agent.project.rglob("note.txt")) == ([] if is_misread else [cwd / "note.txt"])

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
