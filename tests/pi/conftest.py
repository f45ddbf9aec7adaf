import json

import pytest


@pytest.fixture
def user_extension(agent):
    """Installs one of Pi's own extensions for the user; `body` sees `pi`."""

    def install(body):
        folder = agent.home / ".pi/agent/extensions"
        folder.mkdir(exist_ok=True)
        (folder / "theirs.js").write_text(f"export default function (pi) {{ {body} }}")

    return install


@pytest.fixture
def compact_early(agent):
    """Lets Pi compact a conversation of a few words."""
    file = agent.home / ".pi/agent/settings.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "compaction": {"keepRecentTokens": 1}}))
