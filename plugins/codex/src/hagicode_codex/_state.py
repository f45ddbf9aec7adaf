"""What is remembered about one Codex process."""

from typing import Any

import attrs
from attrs import field

from hagicode import ToolCall, WorkItem
from hagicode.plugin import End, Frame, JsonRpc
from hagicode_codex._options import CodexOptions


@attrs.define
class Turn:
    """`calls` are the open ones. `ending` is set once the agent has finished, while its subagents may not have."""

    id: str = ""
    calls: dict[str, ToolCall] = field(factory=dict)
    streamed: set[str] = field(factory=set)
    work: dict[str, WorkItem] = field(factory=dict)
    stopping: bool = False
    ending: End | None = None


@attrs.define
class State:
    """`subagents` maps a thread to the call that spawned it; `requests` holds Codex's open ones, by our id."""

    options: CodexOptions
    rpc: JsonRpc = field(factory=lambda: JsonRpc(tagged=False))
    thread: str = ""
    turn: Turn = field(factory=Turn)
    subagents: dict[str, str] = field(factory=dict)
    requests: dict[str, Frame] = field(factory=dict)
    token_totals: dict[str, Any] = field(factory=dict)
    warnings: set[str] = field(factory=set)

    def parent_of(self, thread: str) -> str | None:
        return None if thread == self.thread else self.subagents.get(thread, thread)
