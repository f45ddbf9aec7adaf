import os
import time
from collections.abc import Iterator
from typing import Any

from hagicode_testing._script import Speech

Json = dict[str, Any]

# Every call costs the same, so that a test can tell a turn's usage from a running total.
TOKENS_IN = 11
TOKENS_OUT = 7


def fresh_id(prefix: str) -> str:
    return prefix + os.urandom(10).hex()


def paced(speech: Speech) -> Iterator[str]:
    for piece in speech.pieces:
        if speech.delay:
            time.sleep(speech.delay)
        yield piece
