"""Reaches past the public API, since a whole fan-out needs Git, which Wine does not have."""

import sys

import pytest

from hagicode.process import run_command
from hagicode_fanout._attempt import _SHELL

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")]


@pytest.mark.parametrize("status", [0, 3])
async def test_a_check_keeps_its_quotes(status):
    done = await run_command([*_SHELL, f"""python -c "print('a & b'); exit({status})" """.strip()])
    assert (done.exit_code, done.stdout.strip()) == (status, "a & b")
