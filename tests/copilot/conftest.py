import os
import shutil

import pytest


@pytest.fixture
def of():
    """Picks the events of one class."""
    return lambda kind, events: [event for event in events if isinstance(event, kind)]


@pytest.fixture
def agent(agent, tmp_path_factory):
    """Copilot unpacks 235 MB into each new home's cache, so the homes share one."""
    shared, own = tmp_path_factory.getbasetemp() / "copilot-cache", agent.home / ".cache"
    if shared.exists():
        shutil.copytree(shared, own, copy_function=os.link)
    yield agent
    if own.exists() and not shared.exists():
        own.rename(shared)


@pytest.fixture
def online(agent):
    """An environment in which Copilot has its web tools. What it would send out goes to the scripted model instead."""
    return {"COPILOT_OFFLINE": None, "HTTPS_PROXY": agent.model.url}
