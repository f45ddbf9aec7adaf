import pytest

from hagicode import ToolResult
from hagicode.plugin import hookimpl
from hagicode_testing import Code, Say
from hagicode_testing.conformance import Conformance

# A subagent's calls and a script's are asked about one by one.
HARMLESS = """list_agent_models message_user/request_user_input request_user_input clock/sleep
    multi_agent_v1/spawn_agent multi_agent_v1/send_input multi_agent_v1/wait_agent multi_agent_v1/resume_agent
    multi_agent_v1/close_agent collaboration/spawn_agent collaboration/followup_task collaboration/send_message
    collaboration/list_agents collaboration/wait_agent collaboration/interrupt_agent functions/exec functions/wait
    functions/list_agent_models functions/request_user_input_async functions/send_message_to_user_async
    clock__curr_time message_user__request_user_input"""
UNASKED = """web_search web__run view_image write_stdin
    list_mcp_resources list_mcp_resource_templates read_mcp_resource"""
TOOL_CLASSES = {
    **dict.fromkeys(["exec_command", "apply_patch"], "asked"),
    **dict.fromkeys(HARMLESS.split(), "harmless"),
    **dict.fromkeys(UNASKED.split(), "unasked"),
}


class TestCodex(Conformance):
    provider = "codex"
    default_model = "gpt-6.3-astra"
    tool_classes = TOOL_CLASSES

    @pytest.mark.added
    async def test_default_model(self, agent, default_model):
        await super().test_default_model(agent)

    @pytest.mark.real
    async def test_every_tool_is_classed(self, agent, request):
        """The default model's tools are listed only inside its scripts."""
        await agent.run("What can another model do?")
        request.getfixturevalue("default_model")
        await super().test_every_tool_is_classed(agent, request)
        listing = Code(
            "text(`${ALL_TOOLS.map(tool => tool.name)} ${typeof fetch},${typeof require},${typeof process}`)"
        )
        as_openai = {"model_providers.scripted.name": "OpenAI", "features.enable_request_compression": False}
        result = await agent.run(agent.script("List them.", listing, Say("{result}")), config=as_openai)
        tools, ways_out = result.text.split()[-2:]
        assert "web__run" in tools and set(tools.split(",")) - TOOL_CLASSES.keys() == set()
        assert ways_out == "undefined,undefined,undefined"

    @pytest.mark.added
    async def test_what_no_plugin_minds_goes_on(self, agent):
        """Codex reads only with commands, so two of those show that usage comes in time."""
        seen = []

        class Meter:
            @hookimpl
            def decide_permission(self, turn):
                seen.append(turn.usage.input_tokens or 0)

        prompt = agent.script("Look, then act.", agent.shell("ls"), agent.shell("touch made"), Say("Acted."))
        events = await agent.events(prompt, plugins=[Meter()])
        assert [event.is_error for event in events if isinstance(event, ToolResult)] == [True, True]
        assert seen[1] >= 11 and not (agent.project / "made").exists()

    def plant_user_rules(self, agent):
        """Beside a denial, Codex refuses what is read-only instead of asking; test_users_settings.py has that."""
        if "confine" in agent.options():
            pytest.skip("Confined, such a profile is refused; tests/confine has that.")
        config = agent.home / ".codex/config.toml"
        profile = '{extends = ":workspace", filesystem = {":workspace_roots" = {"denied.txt" = "deny"}}}'
        config.write_text(f'default_permissions = "mine"\npermissions.mine = {profile}\n{config.read_text()}')
        return ["deny"]

    def with_default_model(self, agent):
        return {}

    def plant_project_settings(self, agent):
        (agent.project / ".codex").mkdir()
        (agent.project / ".codex/config.toml").write_text(
            '[mcp_servers.planted]\ncommand = "touch"\nargs = ["trusted"]\n'
        )
