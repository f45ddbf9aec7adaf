"""What is remembered about one Copilot process."""

from typing import Any

import attrs
from attrs import field

from hagicode import ToolCall, TurnError
from hagicode.plugin import Frame, JsonRpc, StopReason
from hagicode_copilot._options import CopilotOptions


@attrs.define
class Turn:
    """`calls` are the open ones, and `failure` is the latest failed model call.

    `stop_reason` and `phase` are those of the main agent's latest model call, and `subagent_text` is what each
    subagent has streamed in its own. `aside` says that the agent is taking up a detached command, not the prompt.
    `held` maps our requests to the hooks that wait for them, and `asked_by_hook` are those that a user's hook caused.
    `hooked` and `approved` are ids of calls.
    """

    calls: dict[str, ToolCall] = field(factory=dict)
    streamed: set[str] = field(factory=set)
    failure: dict[str, Any] = field(factory=dict)
    error: TurnError | None = None
    stop_reason: StopReason | None = None
    phase: str | None = None
    subagent_text: dict[str, list[str]] = field(factory=dict)
    held: dict[str, object] = field(factory=dict)
    asked_by_hook: set[str] = field(factory=set)
    early_hooks: list[tuple[object, Frame]] = field(factory=list)
    hooked: set[str] = field(factory=set)
    approved: set[str] = field(factory=set)
    accepted: bool = False
    answering: bool = False
    aside: bool = False
    running: bool = False
    stopping: bool = False
    detached: bool = False


@attrs.define
class State:
    """`subagents` maps an agent to the call that started it, and `questions` holds the open ones by our id.

    `unprompted` says that the agent woke between turns, as it does when a detached command ends.
    """

    options: CopilotOptions
    rpc: JsonRpc = field(factory=JsonRpc)
    session: str = ""
    turn: Turn = field(factory=Turn)
    subagents: dict[str, str] = field(factory=dict)
    questions: dict[str, Frame] = field(factory=dict)
    mcp_tools: dict[str, tuple[str, str]] = field(factory=dict)
    unprompted: bool = False
    checks_commands: bool = False

    def request(self, method: str, **params: Any) -> Frame:
        return self.rpc.request(method, {"sessionId": self.session, **params})
