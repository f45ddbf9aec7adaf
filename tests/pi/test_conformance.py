import pytest

from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestPi(Conformance):
    provider = "pi"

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
