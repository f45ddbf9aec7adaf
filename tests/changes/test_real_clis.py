"""A turn's changes and their undo, on every real CLI."""

import pytest

import hagicode
from hagicode_changes import undo
from hagicode_testing import Say

pytestmark = [pytest.mark.real, pytest.mark.anyio]


@pytest.mark.parametrize(
    "agent", [provider.name for provider in hagicode.providers() if provider.offline], indirect=True
)
async def test_a_command_is_undone_and_the_agent_is_told(agent):
    (agent.project / "old.txt").write_text("old\n")
    prompt = agent.script("Change it.", agent.shell("mv old.txt new.txt"), Say("Moved."))
    async with agent.session(permissions="allow", track_changes=True) as session:
        result = await session.run(prompt)
        assert [(change.path, change.diff.splitlines()[-1]) for change in result.changes] == [
            ("new.txt", "+old"),
            ("old.txt", "-old"),
        ]
        undo(result)
        assert [path.name for path in agent.project.glob("*.txt")] == ["old.txt"]
        seen = len(agent.model.requests)
        assert (await session.run(agent.script("And now?", Say("Now.")))).changes == ()
    told = [message.text for request in agent.model.requests[seen:] for message in request.messages]
    assert any("And now?" in text and "new.txt" in text for text in told)


@pytest.fixture
def anyio_backend():
    return "asyncio"
