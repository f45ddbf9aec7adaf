import pytest

from hagicode import TextDelta, TextDiscarded


@pytest.fixture
def of():
    """Picks the events of one class."""
    return lambda kind, events: [event for event in events if isinstance(event, kind)]


@pytest.fixture
def user_config(agent):
    """Puts top-level settings into the throwaway home's config.toml."""

    def prepend(text):
        config = agent.home / ".codex/config.toml"
        config.write_text(f"{text}\n{config.read_text()}")

    return prepend


@pytest.fixture
def speech():
    """The deltas of the agent or of one subagent, less what is discarded."""

    def spoken(events, parent_id=None):
        text = ""
        for event in events:
            if isinstance(event, TextDelta | TextDiscarded) and event.parent_id == parent_id:
                text = text + event.text if isinstance(event, TextDelta) else text.removesuffix(event.text)
        return text

    return spoken


@pytest.fixture
def default_model(agent):
    """Leaves the choice of the model to Codex."""
    config = agent.home / ".codex/config.toml"
    config.write_text(config.read_text().replace('model = "scripted"\n', ""))
