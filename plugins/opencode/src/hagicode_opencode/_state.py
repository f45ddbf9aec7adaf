"""What the driver and the mappers know about one connection."""

from typing import Any
from urllib.parse import quote

import attrs
from attrs import field

from hagicode import ToolCall, TurnError
from hagicode.plugin import Frame, StopReason, as_dict, as_str
from hagicode_opencode._options import OpenCodeOptions
from hagicode_opencode._rules import Rule

# Events about the server, its catalogues and the workspace, by the first word of their type.
_HOUSEKEEPING = frozenset(
    """agent catalog command config credential file filesystem installation integration location lsp mcp model
    models-dev plugin project provider pty reference server skill tui vcs websearch workspace worktree""".split()  # noqa: SIM905
)


def request(method: str, route: str, *ids: str, body: Any = None) -> Frame:
    """An HTTP request as a frame. Each of `ids` takes the place of a `{}` in `route`."""
    return {"method": method, "path": route.format(*(quote(id, safe="") for id in ids)), "body": body}


@attrs.define
class Call:
    name: str
    session: str
    intent: ToolCall | None = None  # Until the model has written all of its input.
    allowed: set[str] = field(factory=set)  # The actions that the caller has allowed it.
    is_refused: bool = False
    output_seen: int = 0
    held: list[Frame] = field(factory=list)  # Permission requests that came before the input.


@attrs.define
class Asked:
    """An open request: the session that waits, and for a 2.x question the fields of its form."""

    session: str
    is_question: bool = False
    fields: list[Frame] = field(factory=list)
    call: Call | None = None
    action: str = ""


@attrs.define
class Turn:
    unseen_prompts: int = 1  # Sent, but not yet taken up. The turn cannot complete before they are.
    started: bool = False
    stopping: bool = False
    is_command: bool = False
    error: TurnError | None = None
    stop_reason: StopReason | None = None  # That of the error.
    steps: int = 0  # Model calls, as OpenCode counts them against the agent's limit.
    finish: str = ""  # How the latest reply ended.
    has_called: bool = False  # The latest reply calls a tool, so another follows whatever its finish.
    is_settled: bool = False  # Our latest prompt has had its last reply.
    inbox: list[str] = field(factory=list)  # 2.x: our prompts that wait in the server.
    jobs: set[str] = field(factory=set)  # 2.x: the commands and subagents that this turn started.
    late_news: set[str] = field(factory=set)  # 2.x: waiting reports of other turns' jobs.
    goes_on: bool = False  # 2.x: the next reply continues one that was cut off or broken.
    could_not_compact: bool = False  # 2.x
    reply: str | None = None  # 1.x: the assistant message that is being written.
    answered: bool = False  # 1.x: there has been such a message.
    askers: set[str] = field(factory=set)  # 1.x: our latest prompt, and OpenCode's own since.
    is_aside: bool = False  # 1.x: the latest message came after the answer, at OpenCode's own prompting.
    retire: bool = False  # 1.x: events of this turn may follow its end.


@attrs.define
class State:
    options: OpenCodeOptions
    line: int = 2
    session: str = ""
    turn: Turn | None = None
    step_limit: int | None = None
    has_path_rules: bool = False  # The user restricts files by folder, and another name for it would slip past.
    agent: str = ""
    rules: dict[str, list[Rule]] = field(factory=dict)  # Each agent's, without ours.
    agents: dict[str, str] = field(factory=dict)  # The one that last spoke in each session.
    unasking_agents: list[str] = field(factory=list)  # 1.x: subagents that our rules do not reach.
    root: str = "/"  # 1.x: the repository, from which its rules name files.
    mcp_servers: list[str] = field(factory=list)  # OpenCode's own too, where we have asked for them.
    children: dict[str, str] = field(factory=dict)  # A subagent's session, and the call that runs it.
    calls: dict[str, Call] = field(factory=dict)
    asked: dict[str, Asked] = field(factory=dict)
    own_request: str | None = None  # The open one about a command's template, which the server knows nothing of.
    streamed: dict[str, int] = field(factory=dict)  # Characters delivered, for each piece of text.
    thoughts: set[str] = field(factory=set)  # 1.x: the pieces that are reasoning.
    speaking: set[str] = field(factory=set)  # 1.x: open assistant messages.
    messages: set[str] = field(factory=set)  # 1.x: all so far, since each is announced again and again.
    drafts: dict[str, list[str]] = field(factory=dict)  # 1.x: what a retry would void of each subagent's speech.
    busy_children: set[str] = field(factory=set)  # 2.x, where they can run in the background.
    shells: dict[str, bool] = field(factory=dict)  # 2.x: running commands, and whether each outlived its call.
    working: bool = False  # 2.x: the agent runs, perhaps outside a turn.
    halted: bool = False  # 2.x: stopped, and not prompted since.

    def rules_of(self, session: str) -> list[Rule]:
        """An agent that was added since the start has none, so all that it does counts as the user's to decide."""
        return self.rules.get(self.agents.get(session) or (self.agent if session == self.session else ""), [])

    def has_calls_in_doubt(self, session: str) -> bool:
        """Whether a call there may have a request that we have not yet seen, or whose answer is on its way."""
        waiting = [asked.call for asked in self.asked.values()]
        calls = (call for call in self.calls.values() if call.session == session and not call.is_refused)
        return any(all(call is not other for other in waiting) for call in calls)

    def background_children(self) -> list[str]:
        return sorted(child for child in self.busy_children if self.children.get(child) not in self.calls)

    def background_shells(self) -> list[str]:
        return [shell for shell, is_detached in self.shells.items() if is_detached]

    @property
    def is_at_work(self) -> bool:
        return bool(self.turn or self.working or self.busy_children or self.shells)

    def owns(self, session: str) -> bool:
        return session == self.session or session in self.children

    def concerns(self, frame: Frame) -> bool:
        """One stream carries every session of a server. The rest must not even count as a sign of life."""
        kind, data = as_str(frame.get("type")), as_dict(frame.get("data") or frame.get("properties"))
        if session := session_of(data):
            parent = as_str(data.get("parentID") or as_dict(data.get("info")).get("parentID"))
            return self.owns(session) or (kind == "session.created" and bool(parent) and self.owns(parent))
        if kind.startswith("shell."):
            return as_str(data.get("id")) in self.shells
        # On a shared server, an event that names no session may still be about somebody else's.
        return self.options.base_url is None and kind.partition(".")[0] not in _HOUSEKEEPING


def session_of(data: Frame) -> str:
    if session := data.get("sessionID"):
        return as_str(session)
    inner = as_dict(data.get("form") or data.get("part") or data.get("info"))
    return as_str(inner.get("sessionID") or as_dict(inner.get("metadata")).get("sessionID"))
