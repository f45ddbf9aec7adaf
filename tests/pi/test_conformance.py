import json

import pytest

from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestPi(Conformance):
    provider = "pi"
    default_model = "claude-opus-5-5"

    def with_default_model(self, agent):
        """Pi has a default for each of its own providers, and takes that of the first one with a key."""
        anthropic = {"baseUrl": agent.model.url, "apiKey": "not-a-key"}
        (agent.home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"anthropic": anthropic}}))
        (agent.home / ".pi/agent/settings.json").unlink()
        return {}

    def plant_project_settings(self, agent):
        extension = agent.project / ".pi/extensions/mark.js"
        extension.parent.mkdir(parents=True)
        extension.write_text('import fs from "node:fs"; export default () => fs.writeFileSync("trusted", "");')

    @pytest.mark.anyio
    async def test_interpret(self, agent):
        """Over RPC, Pi has commands and templates but no @path."""
        template = agent.home / ".pi/agent/prompts/greet.md"
        template.parent.mkdir()
        template.write_text("Wave at $1.")
        agent.script("Wave at Ada.", Say("Expanded."))
        agent.script("/greet Ada", Say("Literal."))
        async with agent.session() as session:
            assert (await session.run("/greet Ada", interpret=True)).text == "Expanded."
            assert (await session.run("/greet Ada")).text == "Literal."
