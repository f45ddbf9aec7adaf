"""Drives coding-agent CLIs through one typed event stream."""

import importlib
from typing import TYPE_CHECKING

from hagicode._answers import Allow, Deny, defer
from hagicode._contract.provider import Provider
from hagicode._errors import (
    ExecutableNotFound,
    HagicodeError,
    InvalidOption,
    PoolTimeout,
    TurnFailed,
    UnknownProvider,
    Unsupported,
    UsageError,
)
from hagicode._event_json import event_from_json, event_to_json
from hagicode._events import (
    Choice,
    Event,
    Notice,
    PermissionRequest,
    PlanStep,
    PlanUpdate,
    Question,
    QuestionRequest,
    RequestResolved,
    SessionStarted,
    TextDelta,
    TextDiscarded,
    ThoughtDelta,
    ToolCall,
    ToolResult,
    ToolUpdate,
    TurnEnded,
    Unrecognized,
    UserMessage,
    WorkItem,
    WorkSnapshot,
)
from hagicode._listings import ModelInfo, SessionInfo
from hagicode._opening import open_session, run
from hagicode._options import McpServer, Options
from hagicode._registry import providers
from hagicode._results import FileChange, Result, TurnError, Usage

if TYPE_CHECKING:
    from hagicode import process, sync
    from hagicode._catalog.calls import export_session, history, import_session, models, sessions
    from hagicode._pool.pool import Pool, PoolPolicy
    from hagicode._pool.stats import PoolStats
    from hagicode._session.session import Session, Turn
else:
    _ON_DEMAND = {  # To keep the import short.
        **dict.fromkeys(("export_session", "history", "import_session", "models", "sessions"), "_catalog.calls"),
        "Pool": "_pool.pool",
        "PoolPolicy": "_pool.pool",
        "PoolStats": "_pool.stats",
        "Session": "_session.session",
        "Turn": "_session.session",
    }

    def __getattr__(name: str) -> object:
        if name in ("process", "sync"):
            return importlib.import_module(f"hagicode.{name}")
        if name in _ON_DEMAND:
            return globals().setdefault(name, getattr(importlib.import_module(f"hagicode.{_ON_DEMAND[name]}"), name))
        raise AttributeError(f"module 'hagicode' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Allow",
    "Choice",
    "Deny",
    "Event",
    "ExecutableNotFound",
    "FileChange",
    "HagicodeError",
    "InvalidOption",
    "McpServer",
    "ModelInfo",
    "Notice",
    "Options",
    "PermissionRequest",
    "PlanStep",
    "PlanUpdate",
    "Pool",
    "PoolPolicy",
    "PoolStats",
    "PoolTimeout",
    "Provider",
    "Question",
    "QuestionRequest",
    "RequestResolved",
    "Result",
    "Session",
    "SessionInfo",
    "SessionStarted",
    "TextDelta",
    "TextDiscarded",
    "ThoughtDelta",
    "ToolCall",
    "ToolResult",
    "ToolUpdate",
    "Turn",
    "TurnEnded",
    "TurnError",
    "TurnFailed",
    "UnknownProvider",
    "Unrecognized",
    "Unsupported",
    "Usage",
    "UsageError",
    "UserMessage",
    "WorkItem",
    "WorkSnapshot",
    "defer",
    "event_from_json",
    "event_to_json",
    "export_session",
    "history",
    "import_session",
    "models",
    "open_session",
    "process",
    "providers",
    "run",
    "sessions",
    "sync",
]
