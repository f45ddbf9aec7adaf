import attrs

from hagicode import TurnError
from hagicode.plugin import Frame, StopReason
from hagicode_claude_code._meter import Meter
from hagicode_claude_code._options import ClaudeCodeOptions
from hagicode_claude_code._replies import Replies
from hagicode_claude_code._work import Work


@attrs.define
class Turn:
    """One of our turns. The CLI may split it into several of its own, each with a result."""

    unanswered: set[str]
    is_compaction: bool = False
    is_stopping: bool = False
    was_aborted: bool = False
    owes_follow_up: bool = False
    # Whether the latest reply is only the model's word on a filtered one.
    was_filtered: bool = False
    hook_reason: str = ""
    error: TurnError | None = None
    stop_reason: StopReason | None = None
    output: object = None


@attrs.define
class State:
    options: ClaudeCodeOptions
    work: Work = attrs.Factory(lambda self: Work(self.options), takes_self=True)
    turn: Turn | None = None
    session_id: str | None = None
    is_busy: bool = False
    # Whether the CLI is working on our prompt. It also starts turns by itself, for finished background work.
    is_ours: bool = False
    # Whether, within our turn, it is taking up an earlier turn's work. What it then says is no part of the answer.
    is_aside: bool = False
    must_retire: bool = False
    sends_state: bool = False
    sends_lifecycle: bool = False
    replies: Replies = attrs.Factory(Replies)
    total_cost: float | None = None
    mcp_servers: list[str] = attrs.Factory(list)
    request_inputs: dict[str, Frame] = attrs.Factory(dict)
    subagent_calls: dict[str, str] = attrs.Factory(dict)
    # Where each agent's shell stands; the main agent is "".
    folders: dict[str, str] = attrs.Factory(dict)
    # Calls that wait in our hook, by the `get_usage` that must be answered first.
    held_calls: dict[str, tuple[str, Frame]] = attrs.Factory(dict)
    # By call: the hook's request that plugins saw, and the input that was approved there.
    previews: dict[str, str] = attrs.Factory(dict)
    approved: dict[str, Frame] = attrs.Factory(dict)
    mode: str = "default"
    agent_names: set[str] = attrs.Factory(lambda: {"main"})
    # Whether an ask rule for commands may exist. It is looked up only where plugins decide.
    may_ask_about_commands: bool = True
    meter: Meter | None = None
    last_call: int = 0

    @property
    def is_answering(self) -> bool:
        return self.is_ours and not self.is_aside

    def folder_of(self, agent: str) -> str:
        return self.folders.get(agent) or self.folders.get("") or str(self.options.workdir)

    def control(self, subtype: str, **fields: object) -> Frame:
        self.last_call += 1
        return {
            "type": "control_request",
            "request_id": f"call-{self.last_call}",
            "request": {"subtype": subtype, **fields},
        }
