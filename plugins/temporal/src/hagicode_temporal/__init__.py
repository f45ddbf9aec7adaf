"""Runs hagicode turns on Temporal workers."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hagicode_temporal._activity import TurnActivity
    from hagicode_temporal._client import TemporalError, connect, executor
    from hagicode_temporal._messages import MAX_PATCH_BYTES, TurnOutcome, TurnRequest
    from hagicode_temporal._policy import Policy
    from hagicode_temporal._worker import serve
    from hagicode_temporal._workflow import TurnWorkflow, execute_turn

__all__ = [
    "MAX_PATCH_BYTES",
    "Policy",
    "TemporalError",
    "TurnActivity",
    "TurnOutcome",
    "TurnRequest",
    "TurnWorkflow",
    "connect",
    "execute_turn",
    "executor",
    "serve",
]

_MODULES = ("_messages", "_policy", "_workflow", "_client", "_activity", "_worker")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """`hagicode --help` imports every command's package, and Temporal's SDK would double its time."""
        for module in _MODULES if name in __all__ else ():
            if hasattr(loaded := importlib.import_module(f"{__name__}.{module}"), name):
                return getattr(loaded, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
