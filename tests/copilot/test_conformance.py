import json
import uuid

import pytest

from hagicode import TextDelta
from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestCopilot(Conformance):
    provider = "copilot"
    # GitHub's service picks the default, and one's own endpoint has none. This one heads the CLI's list.
    default_model = "claude-sonnet-5.5"

    def with_default_model(self, agent):
        endpoint = {"provider_type": "anthropic", "base_url": agent.model.url, "api_key": "not-a-key"}
        return {"model": self.default_model, **endpoint}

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
            await agent.run(prompt, **options)
            return [(agent.project / name).exists() for name in ("trusted", "served")]

        assert await ran() == [False, False]
        (agent.home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": [str(agent.project)]}))
        assert await ran(trust_project=False) == [False, False]
        assert await ran() == [True, True]
