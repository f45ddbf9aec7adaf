import pytest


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
