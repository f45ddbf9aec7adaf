"""Where one agent departs from the protocol."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, Generic, Literal, TypeVar

import attrs

from hagicode import FileChange, Notice, Question, TurnError
from hagicode.plugin import CallFailed, End, Frame, Mapped, NextMessage, RestartMessage, ToolKind
from hagicode_acp._failures import turn_error
from hagicode_acp._options import AcpOptions

OptionsT = TypeVar("OptionsT", bound=AcpOptions)


@attrs.frozen(kw_only=True)
class Tool:
    """A tool call as it stands. `raw` is the agent's own fields, merged over its updates.

    The call is announced once it is `ready`, asks for permission or ends. One that `ends_silently` gets no last
    update from the agent, and is over when the model speaks again or the turn completes.

    What a quirk leaves `None` of `command`, `cwd`, `url` and `changes` is read from the corrected `input` and from
    `raw`'s diffs. An empty `cwd`, `url` or `changes` means that there is none. `changes` may be a function, which is
    called only when the call is announced or asked about. A request for a call that `is_forbidden`, by a rule of the
    user's which the agent does not apply itself, is refused without being put to anyone.
    """

    name: str
    kind: ToolKind
    input: dict[str, Any]
    output: str
    paths: tuple[str, ...]
    failed: bool
    ready: bool
    ends_silently: bool = False
    mcp_server: str | None = None
    mcp_tool: str | None = None
    command: str | None = None
    cwd: str | None = None
    url: str | None = None
    uses_network: bool = False
    changes: Sequence[FileChange] | Callable[[], Iterable[FileChange]] | None = None
    asked_by: Literal["cli", "user", "host"] = "cli"
    is_forbidden: bool = False
    raw: Frame


@attrs.frozen(kw_only=True)
class Ending:
    """The agent's reply to a prompt, and how the turn stood.

    `held` is what `Quirks.may_be_error` kept back. `spoke_last` and `declined_last` say that speech, or a declined
    question, came after every tool call. `is_command` says that the prompt was a command for the agent itself.
    `is_empty` says that the turn fails only for having no text and no tool call.
    """

    result: Frame
    error: CallFailed | None
    held: str
    spoke_last: bool
    declined_last: bool
    is_command: bool
    is_empty: bool = attrs.field(default=False, eq=False)

    def failure(self, message: str) -> TurnError:
        """A model failure whose kind is read from the agent's own words."""
        return turn_error(CallFailed(message))


class Quirks(Generic[OptionsT]):
    """Subclass it and override what differs. There is one for each process; keep only plain data in it.

    Methods get whatever JSON the agent sent, and must raise nothing unless they say so.
    """

    modes: Sequence[str] = ()
    """Without the option `mode`, the first of these that the agent offers is set. Name the mode that asks."""

    unasking_modes: Sequence[str] = ()
    """Modes in which calls run unasked. They are refused under `ask_always`; others not in `modes` give a notice."""

    command_marks: str = "/"
    """A prompt that starts with one of these characters would be run as a command."""

    resume_methods: Sequence[str] = ("session/resume", "session/load")
    """The first of these that the agent advertises continues a conversation."""

    loads_new_ids: bool = False
    """Whether `session/load` begins a conversation under an unknown id. It then carries `session_id`."""

    model_drops_servers: bool = False
    """Whether `session/set_model` makes the agent forget its MCP servers. The session is then loaded once more."""

    login_method: str = "authenticate"
    """The call that carries `auth_method`."""

    mcp_transports: Sequence[str] = ()
    """Those of `http` and `sse` that work although they are not advertised."""

    mcp_prefix: str = "mcp__{server}__"
    """What precedes an MCP tool's own name."""

    request_seconds: float | None = None
    """How long the agent waits for the answer to a request."""

    seconds_after_cancel: float = 0
    """How long after a cancel the agent would cancel a new prompt too."""

    usage_adds_up: bool = False
    """Whether the tokens in a prompt's result are a running total."""

    reads_every_chunk: bool = False
    """Whether `status_text` and `mapped` also get the plain chunks of speech after a message's first. It is slower."""

    def __init__(self, options: OptionsT) -> None:
        self.options = options

    def settings(self) -> AcpOptions:
        """The options whose `model`, `mode`, `effort`, `config` and `mcp_servers` are sent over the protocol."""
        return self.options

    async def has_resumed(self, result: Frame, replayed: bool, call: Callable[[str, Frame], Awaitable[Frame]]) -> bool:
        """Whether a resume that gave `result` found the conversation. May `call` the agent, and raise."""
        return True

    async def ready(self) -> None:
        """Returns when the agent can take the next prompt."""

    def literal(self, text: str) -> str:
        """The prompt in a form that the agent passes to its model as text."""
        # Agents trim spaces before they look for a command, but not a zero-width one.
        first = re.sub(r"^[\s\ufeff]+", "", text)[:1]
        return f"\u200b{text}" if first and first in self.command_marks else text

    def parent(self, update: Frame) -> str | None:
        """The id of the subagent that an update of our own session is from, by its `_meta`."""
        return None

    def status_text(self, text: str, update: Frame) -> Notice | None:
        """The notice that a chunk of speech really is, if the words are the CLI's own."""
        return None

    def next_message(self, update: Frame) -> NextMessage | RestartMessage | None:
        """What it means that a chunk of speech has another `messageId` than the last. `None` is nothing.

        Unless more is known the text goes on, since dropping the earlier part could leave half an answer.
        """
        return NextMessage(continues=True)

    def opening(self, text: str) -> str:
        """What to say for the first chunk of a message. After an empty string, the next chunk counts as the first."""
        return text

    def may_be_error(self, text: str) -> bool:
        """Whether to hold a first chunk back. It becomes speech when more follows or the turn does not fail."""
        return False

    def tool(self, tool: Tool) -> Tool:
        """Corrects a tool call. Called for each update of it and for its permission request."""
        return tool

    def permission_request(self, tool: Tool) -> Tool:
        """Corrects a permission request once more, after `tool`. It is the place for `asked_by` and `is_forbidden`."""
        return tool

    def question(self, tool: Tool) -> Question | None:
        """The question that a permission request really is. Its choices match the `allow_once` options in order."""
        return None

    def follow_up(self, ending: Ending, denials: Sequence[str]) -> str | None:
        """A prompt that carries the turn on, where a denial has ended it. `denials` are their messages."""
        return None

    def end(self, end: End, ending: Ending) -> End:
        """Corrects the end of a turn that was not cancelled.

        A new `stop_reason` beside the old `error` gets the core's words, unless that error is the agent's own.
        """
        return end

    def mapped(self, frame: Frame, items: list[Mapped]) -> list[Mapped]:
        """Corrects what a frame was mapped to. Plain chunks of speech after a message's first do not come here.

        Add `RestartMessage` or `NextMessage` where a frame shows that a message starts again or goes on.
        """
        return items
