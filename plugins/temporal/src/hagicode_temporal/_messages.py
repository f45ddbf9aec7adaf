"""What goes into a workflow's history. Dataclasses, because Temporal's default converter knows them."""

import base64
from dataclasses import dataclass
from typing import Any

import attrs

from hagicode_fanout import Report

QUEUE = "hagicode"
ACTIVITY = "hagicode.run_turn"
WORKFLOW = "hagicode.turn"
FORMAT_VERSION = 1
# Temporal drops the fields that a worker does not know, so a request with newer ones has a version that it refuses.
VERSION_WITH_LIMITS = 2
VERSION_WITH_SETUP = 3
VERSION_WITH_CONFINE = 4

# Temporal refuses a payload over 2 MB. In base64, a patch of this size leaves 0.6 MB for the report.
MAX_PATCH_BYTES = 1 << 20


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    """One turn, in `folder` of a fresh clone of `repository` at `commit`. Times are in seconds.

    `rules` and `budget` are as for a session, and hold beside the operator's. `confine` asks for a sandbox.
    The `forward_` switches send requests to the `TurnWorkflow` for an answer; without them the answer is no.
    A worker that is silent for `heartbeat_timeout` is taken for dead, and another starts the turn anew.
    """

    provider: str
    prompt: str
    repository: str
    commit: str
    folder: str = ""
    check: str | None = None
    setup: str | None = None
    check_timeout: float | None = 1800
    model: str | None = None
    system_prompt: str | None = None
    permissions: str = "ask"
    timeout: float | None = None
    rules: Any = None
    budget: Any = None
    trust_project: bool | None = None
    confine: bool = False
    forward_permissions: bool = False
    forward_questions: bool = False
    heartbeat_timeout: float = 20
    attempts: int = 3
    queue: str = QUEUE
    version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        for name in ("rules", "budget"):
            if attrs.has(type(value := getattr(self, name))):
                object.__setattr__(self, name, attrs.asdict(value))
        if self.version == FORMAT_VERSION and has_limits(self):
            object.__setattr__(self, "version", VERSION_WITH_LIMITS)
        if self.version in (FORMAT_VERSION, VERSION_WITH_LIMITS) and self.setup is not None:
            object.__setattr__(self, "version", VERSION_WITH_SETUP)
        if self.version < VERSION_WITH_CONFINE and self.confine:
            object.__setattr__(self, "version", VERSION_WITH_CONFINE)


def has_limits(request: TurnRequest) -> bool:
    return any(limit is not None for limit in (request.rules, request.budget, request.trust_project))


@dataclass(frozen=True)
class TurnOutcome:
    """A turn that failed is an outcome too: see `report.status`."""

    report_json: str
    patch_base64: str = ""

    @property
    def report(self) -> Report:
        return Report.from_json(self.report_json)

    @property
    def patch(self) -> bytes:
        """For `git apply`, at the request's commit. Empty if nothing changed."""
        return base64.b64decode(self.patch_base64)


def activity_queue(queue: str, provider: str) -> str:
    """Each provider has its own, so that a turn reaches only workers that have its CLI."""
    return f"{queue}.{provider.strip().lower()}"
