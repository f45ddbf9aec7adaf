import pytest
from acp_stand_ins import AsksAboutMcpTools, ChangesFiles

from hagicode_testing.conformance import Conformance


class TestKimi(Conformance, ChangesFiles, AsksAboutMcpTools):
    provider = "kimi"
    file_tools = ("Read", "Edit", "path", {})
    default_model = "kimi-code/kimi-for-coding"
    tool_classes = {
        **dict.fromkeys(["Bash", "CreateGoal", "CronCreate", "CronDelete", "ExitPlanMode", "TaskStop"], "asked"),
        **dict.fromkeys(["Write", "Edit", "Read", "ReadMediaFile", "Grep", "Glob", "Skill"], "unasked"),
        **dict.fromkeys(["FetchURL", "WebSearch", "EnterPlanMode"], "unasked"),
        **dict.fromkeys(["Agent", "AgentSwarm", "AskUserQuestion", "TodoList", "CronList", "WaitFor"], "harmless"),
        **dict.fromkeys(["TaskList", "TaskOutput", "GetGoal", "SetGoalBudget", "UpdateGoal"], "harmless"),
    }

    def plant_user_rules(self, agent):
        with (agent.home / ".kimi-code/config.toml").open("a") as config:
            for decision, name in [("deny", "denied.txt"), ("ask", "asked.txt")]:
                config.write(f'[[permission.rules]]\ndecision = "{decision}"\npattern = "Write({name})"\n')
        return ("deny", "ask")

    def with_default_model(self, agent):
        """The entries that `kimi login` writes, with a key in the place of the login."""
        with (agent.home / ".kimi-code/config.toml").open("a") as config:
            config.write(
                f'[providers.own]\ntype = "kimi"\nbase_url = "{agent.model.url}/v1"\napi_key = "not-a-key"\n'
                f'[models."{self.default_model}"]\nprovider = "own"\nmodel = "kimi-for-coding"\n'
                "max_context_size = 262144\n"
            )
        return {"model": self.default_model}

    async def test_interpret(self, agent):
        result = await agent.run("/help", interpret=True)
        assert result.text not in ("", "pong") and not agent.model.requests

    @pytest.mark.real
    async def test_huge_prompt(self, agent):
        """Kimi compacts a prompt that does not fit the model's context, so this model gets a larger one."""
        config = agent.home / ".kimi-code/config.toml"
        config.write_text(config.read_text().replace("200000", "20000000"))
        await super().test_huge_prompt(agent)
