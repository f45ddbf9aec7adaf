import json

import pytest

from hagicode import TextDelta, WorkSnapshot
from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestOmp(Conformance):
    provider = "omp"
    default_model = "claude-opus-4-8"
    tool_classes = {
        **dict.fromkeys(["bash", "eval", "task", "hub", "edit", "write", "web_search"], "asked"),
        **dict.fromkeys(["read", "grep", "glob", "lsp"], "asked"),  # Outside cwd.
        **dict.fromkeys(["ask", "todo"], "harmless"),
    }

    def with_default_model(self, agent):
        """OMP has a default for each of its own providers, and takes that of the first one with a key."""
        anthropic = {"baseUrl": agent.model.url, "apiKey": "not-a-key"}
        (agent.home / ".omp/agent/models.yml").write_text(json.dumps({"providers": {"anthropic": anthropic}}))
        config = agent.home / ".omp/agent/config.yml"
        config.write_text(json.dumps({**json.loads(config.read_text()), "modelRoles": {}}))
        return {}

    def plant_project_settings(self, agent):
        extension = agent.project / ".omp/extensions/mark.js"
        extension.parent.mkdir(parents=True)
        extension.write_text('import fs from "node:fs"; export default () => fs.writeFileSync("trusted", "");')

    test_the_users_own_rules = None  # OMP's rules name tools and commands, not files; test_asking.py has them.

    @pytest.mark.anyio
    async def test_steer(self, agent):
        """OMP moves the running command to the background, and answers once more when it ends."""
        (agent.project / "wait.sh").write_text("touch waiting; until [ -e go ]; do sleep 0.1; done\n")
        prompt = agent.script("Start the job.", agent.shell("sh wait.sh"), Say("Not steered."))
        agent.script("bg_1 has completed", Say("Ended."))
        said, work = [], []
        async with agent.session(permissions="allow") as session, session.stream(prompt) as turn:
            await agent.wait_for_file("waiting")
            await session.steer(agent.script("Change course.", Say("Steered.")))
            async for event in turn:
                if isinstance(event, WorkSnapshot):
                    work.append(event.items[0].status)
                elif isinstance(event, TextDelta):
                    said.append(event.text)
                    (agent.project / "go").touch()
        assert (turn.result.status, said, work) == ("completed", ["Steered.", "Ended."], ["running", "completed"])
