"""An agent without a CLI, for the tests of an application."""

import contextlib
import itertools
import re
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, get_args

import anyio
import attrs

import hagicode
from hagicode import Options, Provider, Question
from hagicode.plugin import (
    Answer,
    Capability,
    Driver,
    End,
    Frame,
    HostTool,
    NextMessage,
    Prompt,
    Request,
    RestartMessage,
    StopReason,
    Task,
    Wire,
    hookimpl,
    kind_of_status,
)
from hagicode_testing._script import Call, Fail, Say

FakeStep = Say | Call | Fail | Question | hagicode.Event

STAND_INS = SimpleNamespace()  # What the shadowing entry points name.
_STOP_REASONS: dict[str | None, StopReason] = {None: "end", "length": "token_limit", "filter": "refusal"}


class FakeAgent:
    """What the `fake_agent` fixture gives. Handlers, permissions, timeouts and pools are the real ones."""

    def __init__(self) -> None:
        self.prompts: list[str] = []
        self.answers: list[Answer] = []
        self._scripts: dict[str, tuple[FakeStep, ...]] = {}

    def script(self, prompt: str, *steps: FakeStep) -> str:
        """Plays `steps` for every prompt that contains `prompt`. A prompt without a script fails its turn."""
        self._scripts[prompt] = steps
        return prompt

    @contextlib.contextmanager
    def installed(self, folder: Path) -> Iterator[None]:
        """Takes the place of every installed provider, and is the provider `fake` too."""
        points = ["[hagicode.providers]"]
        everything = frozenset(get_args(Capability)) - {"native_output"}
        for number, provider in enumerate([*hagicode.providers(), Provider(name="fake", capabilities=everything)]):
            setattr(STAND_INS, f"provider_{number}", _StandIn(self, provider))
            points += [
                f"{name} = {__name__}:STAND_INS.provider_{number}" for name in (provider.name, *provider.aliases)
            ]
        (info := folder / "hagicode_fake_agent-0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: hagicode-fake-agent\nVersion: 0\n")
        (info / "entry_points.txt").write_text("\n".join(points))
        sys.path.insert(0, str(folder))
        try:
            yield
        finally:
            sys.path.remove(str(folder))
            vars(STAND_INS).clear()


@attrs.define
class _State:
    agent: FakeAgent
    waiting: dict[str, anyio.Event] = attrs.Factory(dict)
    answers: dict[str, Answer] = attrs.Factory(dict)
    ids: Iterator[int] = attrs.Factory(itertools.count)


class _FakeDriver(Driver[Options, _State]):
    async def open(self) -> None:
        id = self.options.resume or self.options.session_id or str(uuid.uuid4())
        self.wire.emit(hagicode.SessionStarted(id, resumed=bool(self.options.resume)))

    async def prompt(self, prompt: Prompt) -> None:
        agent = self.state.agent
        agent.prompts.append(prompt.text)
        known = max((text for text in agent._scripts if text in prompt.text), key=len, default=None)
        if known is None:
            self.wire.emit(End(hagicode.TurnError("model", f"The fake agent has no script for {prompt.text[:80]!r}")))
        else:
            self.wire.emit(Task(lambda wire: self._play(wire, agent._scripts[known])))

    async def steer(self, prompt: Prompt) -> None:
        self.state.agent.prompts.append(prompt.text)

    async def interrupt(self) -> None:
        self.wire.emit(End(cancelled=True))

    async def _play(self, wire: Wire, steps: tuple[FakeStep, ...]) -> None:
        latest = ""
        reason: StopReason | None = None  # A script with nothing to say is no empty turn.
        for step in steps:
            id = f"fake-{next(self.state.ids)}"
            await anyio.lowlevel.checkpoint()
            match step:
                case Fail(status):
                    error = hagicode.TurnError(kind_of_status(status), step.message or f"scripted failure {status}")
                    return wire.emit(End(error, stop_reason="context_limit" if step.too_long else None))
                case Say():
                    await self._say(step, latest)
                    if step.cut:
                        return wire.emit(End(hagicode.TurnError("model", "The scripted stream broke")))
                    reason = _STOP_REASONS[step.finish] if step.text.strip() or step.finish else None
                case Call():
                    latest, reason = await self._call(step, id), _STOP_REASONS[step.finish]
                case Question():
                    answers = await self._ask(hagicode.QuestionRequest(id, (step,)))
                    latest = ", ".join(answers[step.text]) if isinstance(answers, dict) else ""
                case _:
                    wire.emit(step)
        wire.emit(End(stop_reason=reason))

    async def _say(self, step: Say, latest: str) -> None:
        if isinstance(step.first, Say):
            self.wire.emit(NextMessage(continues=True))
            await self._say(step.first, latest)
            self.wire.emit(RestartMessage())
        if step.think:
            self.wire.emit(hagicode.ThoughtDelta(step.think))
        for piece in step._pieces(latest):
            await anyio.sleep(step.delay)
            self.wire.emit(hagicode.TextDelta(piece))

    async def _call(self, step: Call, id: str) -> str:
        input = dict(step.input)
        paths = tuple(value for key, value in input.items() if re.fullmatch("(file_)?path", key))
        kind: Any = "edit" if paths else "execute" if "command" in input else "other"
        await self._say(Say(step.say), "")
        self.wire.emit(hagicode.ToolCall(id, step.tool, kind, input))
        tools = {tool.name: tool for tool in self.options.tools if isinstance(tool, HostTool)}
        if step.tool in tools:
            output, failed = await tools[step.tool].call(input)
        else:
            decision = await self._ask(hagicode.PermissionRequest(id, id, step.tool, kind, input, paths))
            output, failed = (decision.message, True) if isinstance(decision, hagicode.Deny) else ("ok", False)
        self.wire.emit(hagicode.ToolResult(id, output, failed))
        return output

    async def _ask(self, request: Request) -> Answer:
        answered = self.state.waiting[request.id] = anyio.Event()
        self.wire.emit(request)
        await answered.wait()
        return self.state.answers.pop(request.id)


class _StandIn:
    def __init__(self, agent: FakeAgent, real: Provider) -> None:
        own_tools = {"native_tools"} if "tools" in real.capabilities else set()
        capabilities: Any = real.capabilities - {"native_output"} | own_tools
        self._provider = attrs.evolve(
            real, capabilities=capabilities, driver=_FakeDriver, state=lambda _: _State(agent), offline=None
        )

    @hookimpl
    def describe_provider(self) -> Provider:
        return self._provider

    @hookimpl
    def handle_question(self, request: Request, answer: Answer, state: _State) -> list[Frame]:
        state.agent.answers.append(answer)
        state.answers[request.id] = answer
        if waiting := state.waiting.pop(request.id, None):
            waiting.set()
        return []
