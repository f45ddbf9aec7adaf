"""What a turn tells its caller."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import attrs

from hagicode._results import FileChange, Result
from hagicode._value import Value

ToolKind = Literal["execute", "read", "edit", "search", "other"]
Outcome = Literal["allowed", "denied", "answered", "declined", "timed_out", "withdrawn"]
Decider = Literal["handler", "plugin", "permissions", "host_tool", "cli", "default", "timeout", "stop"]

MAX_DEPTH = 64


def _clipped(value: Any, room: int = MAX_DEPTH) -> Any:
    """Cuts deep nesting, which would overflow the stack of whoever prints or stores the event."""
    if isinstance(value, dict):
        return {key: _clipped(item, room - 1) for key, item in value.items()} if room else None
    if isinstance(value, list):
        return [_clipped(item, room - 1) for item in value] if room else None
    return value


def _json_value(value: Any) -> Any:
    return _clipped(value)


@attrs.frozen(eq=False, repr=False)
class Event(Value):
    """The base of all events. `parent_id` is set on those of a subagent."""

    type: ClassVar[str]
    parent_id: str | None = attrs.field(default=None, kw_only=True)


@attrs.frozen(eq=False, repr=False)
class SessionStarted(Event):
    """A CLI process took up a conversation."""

    type = "session.started"
    session_id: str
    resumed: bool = False


@attrs.frozen(eq=False, repr=False)
class UserMessage(Event):
    """A prompt, in a conversation's history. No turn gives one."""

    type = "user.message"
    text: str


@attrs.frozen(eq=False, repr=False)
class TextDelta(Event):
    """A piece of the agent's speech. Joined, less what is discarded, the pieces are the whole text, exactly once."""

    type = "text.delta"
    text: str


@attrs.frozen(eq=False, repr=False)
class TextDiscarded(Event):
    """This tail of the streamed text is void, since the CLI starts that message again."""

    type = "text.discarded"
    text: str


@attrs.frozen(eq=False, repr=False)
class ThoughtDelta(Event):
    """A piece of the agent's reasoning."""

    type = "thought.delta"
    text: str


@attrs.frozen(eq=False, repr=False)
class _Intent(Event):
    """What the agent wants to do, in one shape on every provider. Older programs build events without these.

    `command` is as the model wrote it. Relative paths start at `cwd`, or else at the session's folder.
    """

    command: str | None = attrs.field(default=None, kw_only=True, eq=False)
    cwd: str | None = attrs.field(default=None, kw_only=True, eq=False)
    url: str | None = attrs.field(default=None, kw_only=True, eq=False)
    uses_network: bool = attrs.field(default=False, kw_only=True, eq=False)
    changes: tuple[FileChange, ...] = attrs.field(default=(), kw_only=True, eq=False)


@attrs.frozen(eq=False, repr=False)
class ToolCall(_Intent):
    """The agent calls a tool. Exactly one `ToolResult` follows."""

    type = "tool.call"
    id: str
    name: str
    kind: ToolKind = "other"
    input: dict[str, Any] = attrs.field(factory=dict, converter=_json_value)
    paths: tuple[str, ...] = attrs.field(default=(), kw_only=True, eq=False)


@attrs.frozen(eq=False, repr=False)
class ToolUpdate(Event):
    """Output of a running tool, since the last update."""

    type = "tool.update"
    id: str
    output: str = ""
    is_error: bool = False


@attrs.frozen(eq=False, repr=False)
class ToolResult(Event):
    """A tool call ended. `output` is its whole output."""

    type = "tool.completed"
    id: str
    output: str = ""
    is_error: bool = False


@attrs.frozen(eq=False, repr=False)
class PermissionRequest(_Intent):
    """The agent waits for leave to use a tool. An MCP tool has its server's name and its own, if they are known.

    `asked_by` is "user" where a rule in the user's own settings asks, and "host" where only `ask_always` does.
    """

    type = "permission.request"
    id: str
    tool_call_id: str | None
    tool: str
    kind: ToolKind = "other"
    input: dict[str, Any] = attrs.field(factory=dict, converter=_json_value)
    paths: tuple[str, ...] = ()
    mcp_server: str | None = attrs.field(default=None, kw_only=True)
    mcp_tool: str | None = attrs.field(default=None, kw_only=True, eq=False)
    asked_by: Literal["cli", "user", "host"] = attrs.field(default="cli", kw_only=True, eq=False)


@attrs.frozen(eq=False, repr=False)
class Choice(Value):
    """One offered answer."""

    label: str
    description: str = ""


@attrs.frozen(eq=False, repr=False)
class Question(Value):
    """One question. Answers are keyed by its `text`."""

    text: str
    header: str = ""
    options: tuple[Choice, ...] = ()
    multi_select: bool = False


@attrs.frozen(eq=False, repr=False)
class QuestionRequest(Event):
    """The agent waits for answers."""

    type = "question.request"
    id: str
    questions: tuple[Question, ...]


@attrs.frozen(eq=False, repr=False)
class RequestResolved(Event):
    """A permission request or a question is no longer open. `reason` is the decider's own, such as a rule."""

    type = "request.resolved"
    id: str
    outcome: Outcome
    decided_by: Decider | None = attrs.field(default=None, kw_only=True, eq=False)
    reason: str = attrs.field(default="", kw_only=True, eq=False)


@attrs.frozen(eq=False, repr=False)
class PlanStep(Value):
    text: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


@attrs.frozen(eq=False, repr=False)
class PlanUpdate(Event):
    """The agent's whole plan."""

    type = "plan.update"
    steps: tuple[PlanStep, ...]


@attrs.frozen(eq=False, repr=False)
class WorkItem(Value):
    """A piece of background work. Times are seconds since the epoch; `blocking` says that the turn waits for it."""

    id: str
    kind: Literal["subagent", "command", "monitor"]
    title: str = ""
    status: Literal["running", "completed", "failed", "stopped"] = "running"
    parent_id: str | None = attrs.field(default=None, kw_only=True)
    command: str | None = attrs.field(default=None, kw_only=True)
    summary: str | None = attrs.field(default=None, kw_only=True)
    started_at: float | None = attrs.field(default=None, kw_only=True)
    deadline_at: float | None = attrs.field(default=None, kw_only=True)
    blocking: bool = attrs.field(default=True, kw_only=True)


@attrs.frozen(eq=False, repr=False)
class WorkSnapshot(Event):
    """All the background work of this turn."""

    type = "work.snapshot"
    items: tuple[WorkItem, ...]


@attrs.frozen(eq=False, repr=False)
class Notice(Event):
    """Something worth showing that is not speech. `status` is the HTTP status behind a retry."""

    type = "notice"
    kind: Literal["retry", "compaction", "warning"]
    message: str
    status: int | None = attrs.field(default=None, kw_only=True)


@attrs.frozen(eq=False, repr=False)
class Unrecognized(Event):
    """A frame that the provider does not know."""

    type = "unrecognized"
    frame: Any = attrs.field(converter=_json_value)


@attrs.frozen(eq=False, repr=False)
class TurnEnded(Event):
    """Always the last event of a turn, exactly once."""

    type = "turn.ended"
    result: Result


Request = PermissionRequest | QuestionRequest

EVENT_TYPES: Mapping[str, type[Event]] = {
    cls.type: cls
    for cls in (
        SessionStarted,
        UserMessage,
        TextDelta,
        TextDiscarded,
        ThoughtDelta,
        ToolCall,
        ToolUpdate,
        ToolResult,
        PermissionRequest,
        QuestionRequest,
        RequestResolved,
        PlanUpdate,
        WorkSnapshot,
        Notice,
        Unrecognized,
        TurnEnded,
    )
}
