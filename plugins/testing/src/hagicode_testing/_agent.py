"""One provider in one test: the real CLI against the scripted model, or its recording."""

import contextlib
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

import anyio

import hagicode
from hagicode import Event, McpServer, Question, Result, Session
from hagicode.plugin import ToolUse, hookimpl, load_provider
from hagicode.process import find_executable, install_folder
from hagicode_testing._model import ScriptedModel
from hagicode_testing._recorder import Recorder
from hagicode_testing._replay import Replay
from hagicode_testing._rules import MapperFuzz, TurnRules
from hagicode_testing._sandbox import Sandbox
from hagicode_testing._script import Call, Step

_CLIP = 1500
_PATIENCE_SECONDS = 120


class Agent:
    """What the `agent` fixture gives. Files and model requests can be checked only where `is_real`."""

    def __init__(
        self,
        name: str,
        root: Path,
        model: ScriptedModel,
        *,
        command: str | None,
        is_real: bool,
        plugins: Sequence[object],
    ) -> None:
        self.provider, self._manager = load_provider(name, plugins)
        self.name, self.model, self.is_real = self.provider.name, model, is_real
        self.sandbox = Sandbox(self.provider, root, model.url)
        self.home, self.project, self.offline = self.sandbox.home, self.sandbox.project, self.sandbox.offline
        self.executable = self._pinned(command) if is_real else Path(sys.executable)
        self._recorder: Recorder | None = None
        self._plugins = list(plugins)
        self._defaults: dict[str, Any] = {}

    def _pinned(self, command: str | None) -> Path:
        names = [command] if command else self.provider.executables
        if self.provider.install is None and (found := find_executable(*names)):
            return found
        folder = install_folder() / "bin"
        if found := find_executable(*(folder / name for name in names)):
            return found
        raise AssertionError(f"{' or '.join(names)} is not in {folder}. Run `hagicode install {self.name}`.")

    def can(self, capability: str) -> bool:
        return capability in self.provider.capabilities

    def options(self, **overrides: Any) -> dict[str, Any]:
        """Keywords for `hagicode.run`, `open_session` or a pool."""
        overrides = self._defaults | overrides
        plugins = [*overrides.pop("plugins", ()), *self._plugins]
        return self.sandbox.options(overrides.pop("executable", self.executable), **overrides, plugins=plugins)

    def session(self, **overrides: Any) -> AbstractAsyncContextManager[Session]:
        return hagicode.open_session(self.name, **self.options(**overrides))

    async def run(self, prompt: str, **overrides: Any) -> Result:
        return await hagicode.run(self.name, prompt, **self.options(**overrides))

    async def events(self, prompt: str, session: Session | None = None, **overrides: Any) -> list[Event]:
        """One turn's events, in `session` or else in a new one with these options."""
        async with (
            contextlib.nullcontext(session) if session else self.session(**overrides) as opened,
            opened.stream(prompt) as turn,
        ):
            return [event async for event in turn]

    def script(self, prompt: str, *steps: Step) -> str:
        return self.model.script(prompt, *steps)

    def shell(self, command: str) -> Call:
        return self._call("shell", command)

    def write(self, path: str | Path, content: str) -> Call:
        return self._call("write", str(self.project / path), content)

    def read(self, path: str | Path) -> Call:
        return self._call("read", str(self.project / path))

    def edit(self, path: str | Path, old: str, new: str) -> Call:
        return self._call("edit", str(self.project / path), old, new)

    def fetch(self, url: str) -> Call:
        return self._call("fetch", url)

    def ask(self, question: Question) -> Call:
        return self._call("ask", question)

    def mcp(self, server: str, tool: str, input: dict[str, Any]) -> Call:
        return self._call("mcp", server, tool, input)

    def subagent(self, prompt: str) -> Call:
        return self._call("subagent", prompt)

    def _call(self, what: str, *arguments: Any) -> Call:
        describe = getattr(self.offline, what)
        assert describe, f"{self.name}'s Offline does not give `{what}`"
        use: ToolUse = describe(*arguments)
        return Call(*use)

    def echo_server(self) -> McpServer:
        """An MCP server whose tool `echo` turns `{"text": "x"}` into `echoed-x`."""
        script = shutil.copy(Path(__file__).with_name("_echo_server.py"), self.home / "echo_server.py")
        return McpServer(command=sys.executable, args=[str(script)])

    async def wait_for_file(self, name: str) -> None:
        """Waits until the agent has created `name` in its folder. This works in a replay too."""
        with anyio.fail_after(_PATIENCE_SECONDS):
            while not (self.project / name).exists():  # noqa: ASYNC110
                await anyio.sleep(0.01)
        await anyio.sleep(0.3 if self.is_real else 0.03)  # For the frames that were written just before.
        if self._recorder is not None:
            self._recorder._note_file(name)

    @contextlib.contextmanager
    def _checked(self, *, fuzz_seed: str | None) -> Iterator[None]:
        checks: list[TurnRules | MapperFuzz] = [TurnRules()]
        if fuzz_seed is not None:
            checks.append(MapperFuzz(self._manager.hook.map_event, fuzz_seed))
        self._plugins += checks
        yield
        problems = [problem for check in checks for problem in check.problems]
        assert not problems, "\n".join(problems[:5])

    @contextlib.contextmanager
    def _recording(self, transcript: Path, *, keep_empty: bool) -> Iterator[None]:
        self._recorder = Recorder(transcript, clip=_CLIP)
        self._plugins.append(self._recorder)
        yield
        if not transcript.stat().st_size:  # No process started.
            transcript.unlink()
            if keep_empty:
                self._recorder._begin(self.name)

    @contextlib.contextmanager
    def replaying(self, transcript: Path, **how: Any) -> Iterator[None]:
        """Plays `transcript` for the sessions that start inside the block. `how` goes to `Replay`."""
        outer = self._plugins
        with Replay(transcript, **how) as replay:
            self._plugins = [*(plugin for plugin in outer if not isinstance(plugin, Replay | Unrecorded)), replay]
            try:
                yield
            finally:
                self._plugins = outer

    @contextlib.contextmanager
    def _unrecorded(self, transcript: Path) -> Iterator[None]:
        self._plugins.append(Unrecorded(transcript))
        yield


class Unrecorded:
    """Stands in for a missing transcript, which is a failure only once a process would start."""

    def __init__(self, transcript: Path) -> None:
        self._transcript = transcript

    @hookimpl
    def tap_wire(self) -> None:
        raise AssertionError(f"{self._transcript} does not exist. Record it with `pytest --real --record`.")
