"""An agent without a CLI, for the tests of an application."""

import contextlib
import itertools
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, get_args

import anyio
import attrs

import hagicode
from hagicode import Options, PermissionRequest, Provider, Question, Usage
from hagicode.plugin import (
    HOST_SERVER,
    Answer,
    Capability,
    Driver,
    End,
    Failure,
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
from hagicode_testing._fake_calls import action_of, reads_inside, shaped
from hagicode_testing._fake_catalog import FakeCatalog, Saved
from hagicode_testing._script import TOKENS_IN, Call, Fail, Say

FakeStep = Say | Call | Fail | Question | Usage | hagicode.Event

STAND_INS = SimpleNamespace()  # What the shadowing entry points name.
_STOP_REASONS: dict[str | None, StopReason] = {None: "end", "length": "token_limit", "filter": "refusal"}


class FakeAgent:
    """What the `fake_agent` fixture gives. Handlers, permissions, timeouts and pools are the real ones.

    `sessions` has the options of each session that ran a turn, and `ran` the calls that a CLI would have carried out.
    A `strict` one resumes only the ids in `conversations`, and reads inside the folder without asking.
    """

    def __init__(self, *, strict: bool = False) -> None:
        self.strict = strict
        self.prompts: list[str] = []
        self.answers: list[Answer] = []
        self.ran: list[hagicode.ToolCall] = []
        self.sessions: list[Options] = []
        self.conversations: set[str] = set()
        self._saved: dict[str, Saved] = {}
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
        fake = Provider(name="fake", capabilities=everything, unasked={})
        for number, provider in enumerate([*hagicode.providers(), fake]):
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


async def _let_a_stop_arrive() -> None:
    """A stop reaches the script through other tasks. Without this, how far it gets would depend on their order."""
    for _ in range(3):
        await anyio.lowlevel.checkpoint()


def _in_words(answer: Answer) -> str:
    if isinstance(answer, dict):
        return ", ".join(value for values in answer.values() for value in values)
    return answer.message if isinstance(answer, hagicode.Deny) else "ok" if answer else ""


@attrs.define
class _State:
    agent: FakeAgent
    provider: Provider
    conversation: str = ""
    waiting: dict[str, anyio.Event] = attrs.Factory(dict)
    answers: dict[str, Answer] = attrs.Factory(dict)
    ids: Iterator[int] = attrs.Factory(itertools.count)


class _FakeDriver(Driver[Options, _State]):
    async def open(self) -> None:
        agent, resume = self.state.agent, self.options.resume
        if agent.strict and resume and resume not in agent.conversations:
            raise Failure("session_not_found", f"The fake agent has no conversation {resume!r}")
        self.state.conversation = resume or self.options.session_id or str(uuid.uuid4())
        self.wire.emit(hagicode.SessionStarted(self.state.conversation, resumed=bool(resume)))

    async def prompt(self, prompt: Prompt) -> None:
        agent = self.state.agent
        agent.prompts.append(prompt.text)
        agent.conversations.add(self.state.conversation)  # As on a CLI, only a prompt saves it.
        self._save(hagicode.UserMessage(prompt.text))
        known = max((text for text in agent._scripts if text in prompt.text), key=len, default=None)
        if known is None:
            self.wire.emit(End(hagicode.TurnError("model", f"The fake agent has no script for {prompt.text[:80]!r}")))
        else:
            self.wire.emit(Task(lambda wire: self._play(wire, agent._scripts[known])))

    async def steer(self, prompt: Prompt) -> None:
        self.state.agent.prompts.append(prompt.text)
        self._save(hagicode.UserMessage(prompt.text))

    def _save(self, event: hagicode.Event) -> None:
        new = Saved(self.state.provider.name, str(self.options.workdir))
        self.state.agent._saved.setdefault(self.state.conversation, new).add(event)

    def _show(self, event: hagicode.Event) -> None:
        self._save(event)
        self.wire.emit(event)

    async def interrupt(self) -> None:
        self.wire.emit(End(cancelled=True))

    async def _play(self, wire: Wire, steps: tuple[FakeStep, ...]) -> None:
        latest = ""
        reason: StopReason | None = None  # A script with nothing to say is no empty turn.
        for step in steps:
            id = f"fake-{next(self.state.ids)}"
            await _let_a_stop_arrive()
            match step:
                case Fail(status):
                    error = hagicode.TurnError(kind_of_status(status), step.message or f"scripted failure {status}")
                    return wire.emit(End(error, stop_reason="context_limit" if step.too_long else None))
                case Say():
                    await self._say(step, latest)
                    await self._spend(step)
                    if step.cut:
                        return wire.emit(End(hagicode.TurnError("model", "The scripted stream broke")))
                    reason = _STOP_REASONS[step.finish] if step.text.strip() or step.finish else None
                case Call():
                    latest, reason = await self._call(step, id), _STOP_REASONS[step.finish]
                case Question():
                    latest = _in_words(await self._ask(hagicode.QuestionRequest(id, (step,))))
                case PermissionRequest() | hagicode.QuestionRequest():
                    latest = _in_words(await self._ask(step))
                case _:
                    wire.emit(step)
        wire.emit(End(stop_reason=reason))

    async def _say(self, step: Say, latest: str) -> None:
        if isinstance(step.first, Say):
            self.wire.emit(NextMessage(continues=True))
            await self._say(step.first, latest)
            self.wire.emit(RestartMessage())
        if step.think:
            self._show(hagicode.ThoughtDelta(step.think))
        for piece in step._pieces(latest):
            await anyio.sleep(step.delay)
            self._show(hagicode.TextDelta(piece))

    async def _spend(self, step: Say | Call) -> None:
        if step.tokens != TOKENS_IN:  # The fake uses nothing that the script does not name.
            self.wire.emit(Usage(input_tokens=step.tokens))
            await _let_a_stop_arrive()

    async def _call(self, step: Call, id: str) -> str:
        await self._say(Say(step.say), "")
        await self._spend(step)
        call, request = shaped(id, step.tool, step.input, self.options)
        self._show(call)
        asked = self._as_asked(request)
        decision = await self._ask(asked) if asked else hagicode.Allow()
        output, failed = _in_words(decision), True
        if isinstance(decision, hagicode.Allow):
            if decision.input is not None:
                call, _ = shaped(id, step.tool, decision.input, self.options)
            self.state.agent.ran.append(call)
            tools = {(HOST_SERVER, tool.name): tool for tool in self.options.tools if isinstance(tool, HostTool)}
            tool = tools.get((request.mcp_server or "", request.mcp_tool or ""))
            output, failed = await tool.call(call.input) if tool else (output, False)
        self._show(hagicode.ToolResult(id, output, failed))
        return output

    def _as_asked(self, request: PermissionRequest) -> PermissionRequest | None:
        """`None` where the CLI would just run the call."""
        options, provider = self.options, self.state.provider
        if "permissions" not in provider.capabilities or action_of(request) in provider.never_asks:
            return None
        if request.mcp_server == HOST_SERVER:
            return request if options.ask_always else None
        if not reads_inside(request, options.workdir):
            return request
        if self.state.agent.strict and not options.ask_always:
            return None
        # Tests that are not strict may count on an answer for each call, and under "ask" on their handler's.
        needs_no_leave = options.ask_always or options.permissions == "edits"
        return attrs.evolve(request, asked_by="host") if needs_no_leave else request

    async def _ask(self, request: Request) -> Answer:
        answered = self.state.waiting[request.id] = anyio.Event()
        self.wire.emit(request)
        await answered.wait()
        return self.state.answers.pop(request.id)


class _StandIn:
    def __init__(self, agent: FakeAgent, real: Provider) -> None:
        own_tools = {"native_tools"} if "tools" in real.capabilities else set()
        capabilities: Any = real.capabilities - {"native_output"} | own_tools
        self._agent = agent
        known = {"provider": real.name, "saved": agent._saved, "known_ids": agent.conversations}
        self._provider = attrs.evolve(
            real,
            capabilities=capabilities,
            catalog=type("Catalog", (FakeCatalog,), known),
            driver=_FakeDriver,
            state=lambda _: _State(agent, real),
            offline=None,
        )

    @hookimpl
    def describe_provider(self) -> Provider:
        return self._provider

    @hookimpl
    def watch_turn(self, options: Options) -> None:
        """This hook has the caller's own options. A driver's are changed for it, and outlast a pool's lease."""
        if not any(options is known for known in self._agent.sessions):
            self._agent.sessions.append(options)

    @hookimpl
    def handle_question(self, request: Request, answer: Answer, state: _State) -> list[Frame]:
        state.agent.answers.append(answer)
        state.answers[request.id] = answer
        if waiting := state.waiting.pop(request.id, None):
            waiting.set()
        return []
