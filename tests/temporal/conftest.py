import runpy
from pathlib import Path

import pytest
from temporalio.testing import ActivityEnvironment

from hagicode_temporal import Policy, TurnActivity, TurnRequest

_shared = runpy.run_path(str(Path(__file__).parents[1] / "fanout/stand_in/scribe_fixtures.py"))
globals().update({name: _shared[name] for name in _shared["__all__"]})


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def environment():
    return ActivityEnvironment()


@pytest.fixture
def turn(repo, environment):
    async def run(code, policy=None, own=None, **fields):
        request = TurnRequest(
            **{"provider": "clerk", "prompt": code, "repository": str(repo.path), "commit": repo.head} | fields
        )
        turns = TurnActivity(Policy(agents={"scribe": own or {}}, **policy or {}))
        return await environment.run(turns.run_turn, request)

    return run
