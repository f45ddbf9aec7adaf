import runpy
from pathlib import Path

import pytest

_shared = runpy.run_path(str(Path(__file__).parents[1] / "fanout/stand_in/scribe_fixtures.py"))
globals().update({name: _shared[name] for name in _shared["__all__"]})


@pytest.fixture
def anyio_backend():
    return "asyncio"
