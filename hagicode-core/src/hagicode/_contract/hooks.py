"""The hooks. All are synchronous and do no I/O; an implementation takes only the arguments that it needs.

One that needs time returns a context manager. The core supervises that like the process: it counts against
`start_timeout` and the deadlines for stopping, and a crash in it fails the turn.
"""

# mypy: disable-error-code="empty-body"

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

import pluggy

from hagicode._answers import Answer
from hagicode._contract.extras import HostTool, Launch, OutputType, Tap
from hagicode._contract.provider import Command, Provider
from hagicode._contract.seams import PluginOption, Preparer, RunningTurn, TurnControl, Verdict
from hagicode._contract.wire import Mapped
from hagicode._events import Event, PermissionRequest, Request
from hagicode._listings import ModelInfo
from hagicode._options import McpServer, Options
from hagicode._process.launcher import Launcher
from hagicode._wire.values import Frame

hookspec = pluggy.HookspecMarker("hagicode")
hookimpl = pluggy.HookimplMarker("hagicode")


@hookspec(firstresult=True)
def describe_provider() -> Provider:
    """The provider's name, options, capabilities and driver."""


@hookspec(firstresult=True)
def build_command(options: Options, scratch: Path, provider: Provider) -> Command | None:
    """How to start the CLI, or `None` to attach to a running server. Raise `Unsupported` for what it cannot do."""


@hookspec(firstresult=True)
def map_event(frame: Frame, state: Any) -> Iterable[Mapped]:
    """The events and signals for one frame. Sees every JSON object from the CLI, in order."""


@hookspec(firstresult=True)
def handle_question(request: Request, answer: Answer, state: Any) -> Iterable[Frame]:
    """The frames that carry an answer or a permission decision to the CLI."""


@hookspec(firstresult=True)
def pool_fingerprint(options: Options) -> object:
    """What must be equal for a warm process to be reused; `None` for never.

    Without an implementation: the options apart from the per-lease ones, the resolved environment and the folder.
    """


@hookspec(firstresult=True)
def describe_tools(functions: Sequence[Callable[..., Any]]) -> Sequence[HostTool]:
    """The caller's `tools`, each with its schema."""


@hookspec(firstresult=True)
def serve_tools(tools: Sequence[HostTool], scratch: Path) -> AbstractAsyncContextManager[McpServer]:
    """Serves host tools over MCP for the life of one process."""


@hookspec(firstresult=True)
def describe_output(output: Any) -> OutputType:
    """The schema and the check for a turn's `output`."""


@hookspec(firstresult=True)
def list_models(provider: Provider, options: Options) -> Callable[[], Awaitable[Iterable[ModelInfo]]] | None:
    """From a plugin that chooses the endpoint: a function that gives its models, in the place of the CLI's."""


@hookspec
def tap_wire(launch: Launch) -> Tap | None:
    """A function that gets all the traffic of one process."""


@hookspec
def watch_turn(provider: Provider, options: Options) -> Callable[[Event], None] | None:
    """Called as a turn starts: a function that gets each of its events."""


@hookspec
def describe_options() -> Iterable[PluginOption]:
    """The keywords that this plugin adds to every provider. Their values are in `options.plugin_options`."""


@hookspec
def prepare_launch(provider: Provider, options: Options, running_turn: RunningTurn) -> Preparer | None:
    """A preparer for one process, entered before `build_command`. Each gets the options of the one before."""


@hookspec
def wrap_launch(provider: Provider, options: Options, running_turn: RunningTurn) -> Launcher | None:
    """A launcher for one process. Each gets the `Spawn` of the one before, so `trylast` makes the outermost."""


@hookspec
def around_turn(turn: TurnControl, provider: Provider, options: Options) -> AbstractAsyncContextManager[object] | None:
    """Entered before the prompt is sent, and left before `TurnEnded`."""


@hookspec
def decide_permission(request: PermissionRequest, options: Options, turn: TurnControl) -> Verdict:
    """Deny beats ask, which beats allow; all three beat `permissions`. With this hook, the CLI is made to ask."""
