import json
import re

import pytest

from hagicode_testing import Say
from hagicode_testing.conformance import Conformance


class TestPi(Conformance):
    provider = "pi"
    default_model = "claude-opus-5-5"
    tool_classes = {
        **dict.fromkeys(["bash", "powershell", "edit", "write", "codemode", "tool_search"], "asked"),
        **dict.fromkeys(["read", "grep", "find", "ls"], "asked"),  # Outside cwd.
        "ask_user_question": "harmless",
        "__pi_deferred_placeholder__": "harmless",  # Only declared to Anthropic's API; no tool is behind it.
    }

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

    def plant_user_rules(self, agent):
        """Pi has no rules. Its users write an extension instead."""
        guard = '({input}) => input.path.endsWith("denied.txt") ? {block: true} : undefined'
        (agent.home / ".pi/agent/extensions").mkdir()
        (agent.home / ".pi/agent/extensions/guard.js").write_text(
            f'export default (pi) => pi.on("tool_call", {guard});'
        )
        return ["deny"]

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


class TestOlderPi(TestPi):
    """Only what is asked about, and in what shape. The other modules cover the rest of 0.73.1."""

    command = "pi-old"

    @pytest.mark.anyio
    @pytest.mark.parametrize("action", ["run", "edit", "read"])  # It has no MCP client.
    async def test_a_plugin_decides(self, agent, action):
        await super().test_a_plugin_decides(agent, action)


ON_OLDER_PI = r"shape_of|a_plugin_decides|no_plugin_minds|reading_outside|own_rules|every_tool"
for name in dir(TestPi):
    if name.startswith("test_") and not re.search(ON_OLDER_PI, name):
        setattr(TestOlderPi, name, None)
