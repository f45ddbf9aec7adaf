import pytest

from hagicode import TextDelta, TextDiscarded
from hagicode.plugin import hookimpl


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


@pytest.fixture
def judge():
    """Makes a plugin with one verdict on everything, as rules and budgets are."""

    class Judge:
        def __init__(self, verdict=None):
            self.verdict = verdict

        @hookimpl
        def decide_permission(self):
            return self.verdict

    return Judge


@pytest.fixture
def trust_the_hook(agent):
    """Does what Codex does when its user trusts the one hook that it finds."""

    async def trust():
        async with agent.session() as session:
            driver = await session.driver()
            listed = await driver.wire.call(driver.state.rpc.request("hooks/list", {}))
        (hook,) = listed["data"][0]["hooks"]
        with (agent.home / ".codex/config.toml").open("a") as config:
            config.write(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

    return trust
