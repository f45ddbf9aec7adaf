"""What is remembered about one Codex process."""

from collections import defaultdict
from typing import Any

import attrs
from attrs import field

from hagicode import ToolCall, WorkItem
from hagicode.plugin import End, Frame, JsonRpc, as_str
from hagicode_codex._limits import Limits
from hagicode_codex._options import CodexOptions
from hagicode_codex._rollout import Rollouts
from hagicode_codex._scripts import Scripts
from hagicode_codex._speech import Speech


@attrs.define
class Turn:
    """One of our turns. A late answer to a question adds another of Codex's, with the same `settings`.

    `id` is Codex's latest. `calls` are the open ones. `findings` say of each rollout whether it shows a script left.
    `questions` are open ones that Codex does not wait for, and `answers_sent` counts answers that it has yet to take.
    `ending` is set once the agent has finished, while its subagents and questions may not have.
    """

    id: str = ""
    earlier_ids: set[str] = field(factory=set)
    settings: dict[str, Any] = field(factory=dict)
    speech: defaultdict[str, Speech] = field(factory=lambda: defaultdict(Speech))
    thoughts: set[str] = field(factory=set)
    calls: dict[str, ToolCall] = field(factory=dict)
    read_only_calls: set[str] = field(factory=set)
    inputs_written: int = 0
    scripts: Scripts = field(factory=Scripts)
    findings: set[bool | None] = field(factory=set)
    questions: set[str] = field(factory=set)
    answers_sent: int = 0
    work: dict[str, WorkItem] = field(factory=dict)
    blocked: End | None = None
    stopping: bool = False
    ending: End | None = None

    def move_to(self, id: str) -> None:
        if id != self.id:
            self.earlier_ids |= {self.id} - {""}
            self.id, self.ending = id, None


@attrs.define
class State:
    """`subagents` maps a thread to the call that spawned it; `requests` holds Codex's open ones, by our id.

    `denials` are answers that wait until the model has their reason, by the id of the call that brings it.
    """

    options: CodexOptions
    rpc: JsonRpc = field(factory=lambda: JsonRpc(tagged=False))
    thread: str = ""
    turn_settings: dict[str, Any] = field(factory=dict)
    turn: Turn = field(factory=Turn)
    rollouts: Rollouts | None = None  # Only for a resumed thread.
    subagents: dict[str, str] = field(factory=dict)
    requests: dict[str, Frame] = field(factory=dict)
    denials: dict[object, Frame] = field(factory=dict)
    gives_reasons: bool = True
    limits: Limits = field(factory=Limits)
    token_totals: dict[str, Any] = field(factory=dict)
    warnings: set[str] = field(factory=set)

    def parent_of(self, thread: str) -> str | None:
        return None if thread == self.thread else self.subagents.get(thread, thread)

    def is_of_an_earlier_turn(self, params: dict[str, Any]) -> bool:
        turn = as_str(params.get("turnId"))
        return params.get("threadId") == self.thread and turn != self.turn.id and turn not in self.turn.earlier_ids
