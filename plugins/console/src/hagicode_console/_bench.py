"""Where the checks of `hagicode check` meet the agent: with its real model, or offline with a scripted one."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

import hagicode
from hagicode import Event, PermissionRequest, Provider, Result, TurnFailed
from hagicode.plugin import Offline, load_provider
from hagicode.process import find_executable, resolve_environment
from hagicode_console._inputs import asks_to_run
from hagicode_console._kit import require_kit

if TYPE_CHECKING:
    from hagicode_testing import ScriptedModel, Step

E = TypeVar("E", bound=Event)

_TURN_SECONDS = 300


class CannotScript(Exception):
    """The provider does not say how a scripted model calls this tool."""


@attrs.frozen
class Script:
    """Writes what the scripted model does. `kit` is `hagicode_testing`."""

    kit: ModuleType
    model: "ScriptedModel"
    offline: Offline

    def on(self, prompt: str, *steps: "Step | str") -> None:
        """A plain string is something to say."""
        self.model.script(prompt, *(self.kit.Say(step) if isinstance(step, str) else step for step in steps))

    def recall(self, pattern: str) -> "Step":
        step: Step = self.kit.Recall(pattern)
        return step

    def call(self, tool: str, argument: str, say: str = "") -> "Step":
        if (describe := getattr(self.offline, tool)) is None:
            raise CannotScript(f"The plugin names no {tool} tool for the scripted model.")
        step: Step = self.kit.Call(*describe(argument), say=say)
        return step


@attrs.frozen
class Exchange:
    events: list[Event]
    result: Result

    def of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]


@attrs.define
class Bench:
    """`folder` is the checks' own, for the files that they plant. `script` is `None` with a real model."""

    provider: Provider
    options: dict[str, Any]
    executable: Path | None
    folder: Path
    script: Script | None
    watch: Callable[[Event], None] = lambda event: None

    def provider_env(self) -> Mapping[str, str | None]:
        """The variables that the provider would set, without which some CLIs do not start."""
        own = {name: value for name, value in self.options.items() if name in attrs.fields_dict(self.provider.options)}
        hook, options = load_provider(self.provider.name)[1].hook, self.provider.options(**own)
        command = hook.build_command(options=options, scratch=self.folder, provider=self.provider)
        return command.env if command else {}

    async def ask(
        self, prompt: str, *, may_run: Sequence[str] = (), images: Sequence[str] = (), **changes: Any
    ) -> Exchange:
        """One turn in a new process. Only the commands `may_run` are approved. Raises `TurnFailed`."""

        async def decide(request: PermissionRequest) -> bool:
            return any(asks_to_run(request, command) for command in may_run)

        handlers = {"on_permission": decide} if "permissions" in self.provider.capabilities else {}
        options = {"timeout": _TURN_SECONDS, "cwd": self.folder, **self.options, **handlers, **changes}
        events = []
        async with (
            hagicode.open_session(self.provider.name, **options) as session,
            session.stream(prompt, images=images) as turn,
        ):
            async for event in turn:
                events.append(event)
                self.watch(event)
        if turn.result.status == "failed":
            raise TurnFailed(turn.result)
        return Exchange(events, turn.result)


@contextlib.contextmanager
def open_bench(provider: Provider, options: dict[str, Any], *, offline: bool) -> Iterator[Bench]:
    names = [options["executable"]] if options.get("executable") else provider.executables
    executable = find_executable(*names, env=resolve_environment(options.get("env", {})))
    with tempfile.TemporaryDirectory(prefix="hagicode-check-", ignore_cleanup_errors=True) as root:
        if not offline:
            (folder := Path(root, "project")).mkdir()
            yield Bench(provider, _confined_with(options, {"home": Path(root, "home")}), executable, folder, None)
            return
        require_kit("--offline")
        import hagicode_testing as kit  # noqa: PLC0415

        with kit.ScriptedModel() as model:
            sandbox = kit.Sandbox(provider, root, model.url)
            if executable is not None:
                given = {name: value for name, value in options.items() if name != "executable"}
                options = sandbox.options(executable, **given)
                if node := find_executable(executable.with_name("node"), "node"):  # It may be in no usual place.
                    options["env"]["PATH"] = os.pathsep.join([str(node.parent), options["env"]["PATH"]])
            options = _confined_with(options, sandbox.confinement())
            yield Bench(provider, options, executable, sandbox.project, Script(kit, model, sandbox.offline))


def _confined_with(options: dict[str, Any], needs: Mapping[str, Any]) -> dict[str, Any]:
    """If they are confined at all, then in a home that goes with the check's folder."""
    added = options.get("plugin_options", {})
    if not (wanted := added.get("confine")):
        return options
    wanted = wanted if isinstance(wanted, Mapping) else {}
    hosts = [*wanted.get("hosts", ()), *needs.get("hosts", ())]
    return options | {"plugin_options": added | {"confine": {**wanted, **needs, "hosts": hosts}}}
