import os
import time
from collections.abc import Iterator
from typing import Any

from hagicode_testing._script import Speech

Json = dict[str, Any]


def fresh_id(prefix: str) -> str:
    return prefix + os.urandom(10).hex()


def paced(speech: Speech) -> Iterator[str]:
    for piece in speech.pieces:
        if speech.delay:
            time.sleep(speech.delay)
        yield piece
