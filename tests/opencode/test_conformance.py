import json
import uuid

import pytest

from hagicode import Unsupported
from hagicode_testing.conformance import Conformance


class BothLines(Conformance):
    provider = "opencode"
    default_model = "opencode/big-pickle"
    tool_classes = (
        dict.fromkeys(["bash", "shell", "edit", "write", "patch", "apply_patch", "webfetch", "websearch"], "asked")
        | dict.fromkeys(["read", "glob", "grep", "task"], "asked")  # Outside `cwd`.
        | dict.fromkeys(["execute", "subagent"], "asked")  # For what they call; test_asking.py has a script's tools.
        | {"question": "harmless", "todowrite": "harmless", "skill": "unasked"}
    )

    def with_default_model(self, agent):
        """With no login and no model named, both lines pick a free model of OpenCode's own service."""
        endpoint = {"options": {"baseURL": f"{agent.model.url}/v1"}}
        (agent.home / ".config/opencode/opencode.json").write_text(json.dumps({"provider": {"opencode": endpoint}}))
        return {}

    async def test_ending_with_a_full_context(self, agent, note, small_context):
        await super().test_ending_with_a_full_context(agent, note)
        assert not agent.is_real or any("<template>" in request.text for request in agent.model.requests)

    def unknown_id(self):
        return f"ses_{uuid.uuid4()}"

    chosen_id = unknown_id

    async def test_two_sessions_at_once(self, agent):
        """Without the mark `real`, so that it is replayed too."""
        await super().test_two_sessions_at_once(agent)

    def plant_user_rules(self, agent):
        path = agent.home / ".config/opencode/opencode.json"
        rules = {"edit": {"*denied.txt": "deny", "*asked.txt": "ask"}}
        path.write_text(json.dumps(json.loads(path.read_text()) | {"permission": rules}))
        return "deny", "ask"

    def plant_project_settings(self, agent):
        server = agent.echo_server()
        command = ["sh", "-c", 'touch "$0"; exec "$@"', str(agent.project / "trusted"), server.command, *server.args]
        (agent.project / "opencode.json").write_text(
            json.dumps({"mcp": {"own": {"type": "local", "command": command}}})
        )


class TestLine2(BothLines):
    command = "opencode"


class TestLine1(BothLines):
    command = "opencode1"

    @pytest.fixture
    def anyio_backend(self):
        """Both lines share all the code that waits, so 2.x covers trio."""
        return "asyncio"

    async def test_chosen_id(self, agent):
        with pytest.raises(Unsupported, match="chooses its own ids"):
            await agent.run("Never sent.", session_id=self.chosen_id())
