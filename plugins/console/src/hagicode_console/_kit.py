"""The test kit is optional: only recording, the demo and offline checks load it."""

import importlib.util

from hagicode import UsageError


def require_kit(purpose: str) -> None:
    if importlib.util.find_spec("hagicode_testing") is None:
        raise UsageError(
            f"{purpose} needs the package hagicode-testing. Install it from plugins/testing of the checkout."
        )
