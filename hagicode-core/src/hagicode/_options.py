"""The options that every provider takes."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

import attrs
from attrs import field

from hagicode._answers import PermissionHandler, QuestionHandler
from hagicode._errors import InvalidOption
from hagicode._option_fields import normalized, option
from hagicode._value import Value


def real_path(path: str | os.PathLike[str]) -> Path:
    """Absolute, and without links or `~`."""
    try:
        return Path(os.path.realpath(os.path.expanduser(path)))
    except FileNotFoundError:
        raise InvalidOption(
            f"The current folder has been deleted, so {os.fspath(path)!r} leads nowhere. "
            "Change to another, or give an absolute path."
        ) from None
    except ValueError as error:
        raise InvalidOption(f"{os.fspath(path)!r} is not a path: {error}.") from None


def require_folder(cwd: str | os.PathLike[str]) -> None:
    if not os.path.isdir(cwd):
        raise InvalidOption(f"The working folder {os.fspath(cwd)!r} does not exist. Create it, or name another.")


def _normalize_fields(instance: Any) -> None:
    for attribute in attrs.fields(type(instance)):
        value = getattr(instance, attribute.name)
        if value is not attribute.default:
            object.__setattr__(instance, attribute.name, normalized(attribute.name, attribute.type, value))


@attrs.frozen(kw_only=True, eq=False, repr=False)
class McpServer(Value):
    """An MCP server: a `command` that the CLI starts, or a `url`. A mapping with these keys works too.

    `ports` are the host's loopback ports that the command connects to, for a launcher that limits the network.
    `cwd` is the command's folder, and `timeout` the seconds that a tool call may take. With `expand`, hagicode fills in
    `${NAME}` and `${NAME:-default}` from the session's environment, and the CLI does not.
    """

    command: str | None = None
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(factory=dict, repr=False)
    url: str | None = None
    headers: Mapping[str, str] = field(factory=dict, repr=False)
    type: Literal["stdio", "http", "sse"] | None = None
    ports: Sequence[int] = ()
    cwd: str | Path | None = None
    timeout: float | None = None
    expand: bool = False

    def __attrs_post_init__(self) -> None:
        _normalize_fields(self)
        if bool(self.command) == bool(self.url):
            raise InvalidOption("An MCP server needs either `command` or `url`.")
        if self.type is None:
            object.__setattr__(self, "type", "stdio" if self.command else "http")
        if (self.type == "stdio") != bool(self.command):
            raise InvalidOption(f"An MCP server of type {self.type} needs `{'url' if self.command else 'command'}`.")
        if self.cwd and self.url:
            raise InvalidOption("`cwd` is for an MCP server with a `command`, not a `url`.")
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise InvalidOption(f"`timeout` is {self.timeout}; give a positive number of seconds, or None.")


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Options(Value):
    """The common options. A provider's subclass adds its own and sets `provider` to its name.

    Values are checked against their annotations, so a subclass needs no converters.
    """

    provider: ClassVar[str | None] = None

    cwd: str | Path | None = field(default=None, metadata=option("The folder that the agent works in."))
    model: str | None = field(default=None, metadata=option("The model, as the CLI names it."))
    system_prompt: str | None = field(default=None, metadata=option("Added to the CLI's own system prompt."))
    executable: str | Path | None = field(default=None, metadata=option("The CLI's name or path."))
    extra_args: Sequence[str] = field(default=(), metadata=option("More arguments for the CLI."))
    env: Mapping[str, str | None] = field(
        factory=dict, repr=False, metadata=option("Environment variables; a value of None unsets one.")
    )
    inherit_env: bool = field(default=True, metadata=option("False starts from an empty environment."))
    resume: str | None = field(default=None, metadata=option("Continue this conversation.", per_lease=True))
    session_id: str | None = field(default=None, metadata=option("The id for a new conversation.", per_lease=True))
    fork: bool = field(default=False, metadata=option("With resume: continue in a copy.", per_lease=True))
    permissions: Literal["ask", "edits", "allow"] = field(
        default="ask", metadata=option("What hagicode approves by itself: nothing, edits inside cwd, or everything.")
    )
    ask_always: bool = field(
        default=False, metadata=option("Make the CLI ask also about what it would just run, for plugins to see.")
    )
    on_permission: PermissionHandler | None = field(
        default=None, metadata=option("Decides permission requests.", per_lease=True)
    )
    on_question: QuestionHandler | None = field(default=None, metadata=option("Answers questions.", per_lease=True))
    timeout: float | None = field(default=None, metadata=option("Seconds for a whole turn.", per_lease=True))
    idle_timeout: float | None = field(
        default=None, metadata=option("Seconds that the CLI may stay silent in a turn.", per_lease=True)
    )
    answer_timeout: float | None = field(
        default=1800, metadata=option("Seconds that a request waits for its answer.", per_lease=True)
    )
    start_timeout: float | None = field(
        default=90, metadata=option("Seconds for the CLI to start and shake hands.", per_lease=True)
    )
    trust_project: bool | None = field(
        default=None, metadata=option("Whether the checkout's own hooks and settings apply; None is the CLI's default.")
    )
    mcp_servers: Mapping[str, McpServer] = field(factory=dict, metadata=option("MCP servers, by name."))
    tools: Sequence[Callable[..., Any]] = field(default=(), metadata=option("Python functions for the agent to call."))
    plugins: Sequence[object] = field(default=(), metadata=option("Plugins for this session only."))
    plugin_options: Mapping[str, Any] = field(
        factory=dict, repr=False, metadata=option("The options that plugins add, by name.", per_lease=True)
    )
    keep_detached: bool = field(default=False, metadata=option("Let nohup children and daemons outlive the session."))
    ownership_file: str | Path | None = field(
        default=None, metadata=option("List the CLI's process in this file, for reap_orphans.")
    )

    def __attrs_post_init__(self) -> None:
        _normalize_fields(self)
        for name in ("timeout", "idle_timeout", "answer_timeout", "start_timeout"):
            if (seconds := getattr(self, name)) is not None and not seconds > 0:
                raise InvalidOption(f"`{name}` is {seconds}; give a positive number of seconds, or None.")
        for name in ("resume", "session_id", "model"):
            # These reach a command line, where a leading dash would make them a flag.
            if (text := getattr(self, name)) is not None and (not text.strip() or text.startswith("-")):
                raise InvalidOption(f"`{name}` is {text!r}; it cannot be empty or start with a dash.")
        if self.resume and self.session_id:
            raise InvalidOption("Give `resume` to continue a conversation or `session_id` to name a new one, not both.")
        if forks(self) and not self.resume:
            raise InvalidOption("`fork` copies a conversation, so give its id as `resume`.")

    @property
    def must_ask(self) -> bool:
        """Whether a provider must set its CLI up to ask. If not, it may still: the core then says yes."""
        return self.permissions != "allow" or self.ask_always

    @property
    def workdir(self) -> Path:
        """`cwd` as an absolute path without links."""
        return real_path(self.cwd or ".")


def forks(options: Options) -> bool:
    """A provider that is older than `fork` may have an option of that name, and then does the work itself."""
    return bool(options.fork) and attrs.fields(type(options)).fork.metadata == attrs.fields(Options).fork.metadata
