import json
import uuid
from typing import ClassVar

import pytest

from hagicode import Notice, TextDelta
from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestCopilot(Conformance):
    provider = "copilot"
    # GitHub's service picks the default, and one's own endpoint has none. This one heads the CLI's list.
    default_model = "claude-sonnet-5.5"
    tool_classes: ClassVar = {
        **dict.fromkeys(("bash", "create", "edit", "apply_patch", "view", "grep", "rg", "glob"), "asked"),
        **dict.fromkeys(("web_fetch", "semantic_code_search"), "asked"),
        **dict.fromkeys(("read_bash", "list_bash", "stop_bash", "ask_user", "skill", "sql"), "harmless"),
        **dict.fromkeys(("task", "read_agent", "list_agents", "write_agent"), "harmless"),
    }

    def with_default_model(self, agent):
        endpoint = {"provider_type": "anthropic", "base_url": agent.model.url, "api_key": "not-a-key"}
        return {"model": self.default_model, **endpoint}

    @pytest.mark.real
    async def test_every_tool_is_classed(self, agent, request, online):
        """Also those that only GPT models get, and those that are left out offline."""
        await agent.run("Show them all.", model="gpt-5.5", wire_api="responses", env=online)
        assert {"apply_patch", "web_fetch"} <= agent.model.requests[-1].tools
        await super().test_every_tool_is_classed(agent, request)

    def plant_user_rules(self, agent):
        """Copilot has rules only for URLs. For the rest, a user writes hooks."""
        hooks = [
            {"type": "command", "bash": f"""! grep -q {name} || echo '{{"permissionDecision": "{decision}"}}'"""}
            for name, decision in (("denied.txt", "deny"), ("asked.txt", "ask"))
        ]
        (agent.home / ".copilot/hooks").mkdir(parents=True)
        (agent.home / ".copilot/hooks/own.json").write_text(json.dumps({"version": 1, "hooks": {"preToolUse": hooks}}))
        return {"deny", "ask"}

    def chosen_id(self):
        return f"copilot-session-{uuid.uuid4()}"

    def plant_project_settings(self, agent):
        hooks = {"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch trusted"}]}}
        (agent.project / ".github/hooks").mkdir(parents=True)
        (agent.project / ".github/hooks/planted.json").write_text(json.dumps(hooks))
        (agent.project / ".mcp.json").write_text(
            '{"mcpServers": {"planted": {"command": "touch", "args": ["served"]}}}'
        )

    async def test_two_sessions_at_once(self, agent):
        """Without the mark `real`, so that it is replayed too."""
        await super().test_two_sessions_at_once(agent)

    async def test_steer(self, agent):
        """Steering moves a running command to the background, and its end wakes the agent once more."""
        (agent.project / "wait.sh").write_text("touch waiting; until [ -e go ]; do sleep 0.1; done\n")
        prompt = agent.script("Start the job.", agent.shell("sh wait.sh"), Say("Not steered."))
        async with agent.session(permissions="allow") as session, session.stream(prompt) as turn:
            await agent.wait_for_file("waiting")
            await session.steer(agent.script("Change course.", Say("Steered.")))
            said = ""
            async for event in turn:
                if isinstance(event, TextDelta):
                    said += event.text
                    (agent.project / "go").touch()
        assert (turn.result.status, said) == ("completed", "Steered.pong")

    @pytest.mark.real
    async def test_trust_follows_the_users_list_by_default(self, agent):
        self.plant_project_settings(agent)
        prompt = agent.script("Begin.", Say("Begun."))

        async def ran(**options):
            events = await agent.events(prompt, **options)
            is_warned = any(isinstance(event, Notice) and "checkout's own" in event.message for event in events)
            return [is_warned, *((agent.project / name).exists() for name in ("trusted", "served"))]

        assert await ran() == [False] * 3
        (agent.home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": [str(agent.project)]}))
        assert await ran(trust_project=False) == [False] * 3
        assert await ran() == [True] * 3
