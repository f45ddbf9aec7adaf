"""A provider that gives the events it is handed, in the order of the test's choosing."""

import itertools
from types import SimpleNamespace

import anyio
import attrs
import pytest

import hagicode
from hagicode import Allow, PermissionRequest, Provider, RequestResolved
from hagicode.plugin import Driver, End, Task, hookimpl


class PuppetDriver(Driver):
    async def open(self):
        self.state.puppet.starts += 1
        self.wire.emit(hagicode.SessionStarted("conversation"))

    async def prompt(self, prompt):
        self.wire.emit(Task(self.play))

    async def interrupt(self):
        self.wire.emit(End(cancelled=True))

    async def play(self, wire):
        for step in self.state.puppet.steps:
            self.state.answered = anyio.Event()
            wire.emit(step)
            if isinstance(step, PermissionRequest):
                await self.state.answered.wait()
        wire.emit(End())


class Puppet:
    def __init__(self, folder, home):
        self.folder, self.home = folder, home
        self.steps, self.answers, self.starts = [], {}, 0
        capabilities = {"permissions", "live_usage", "live_cost", "rewrite_input", "resume", "native_tools", "tools"}
        self.provider = Provider(
            name="puppet",
            capabilities=capabilities,
            unasked={},
            driver=PuppetDriver,
            state=lambda options: SimpleNamespace(puppet=self),
        )

    @hookimpl
    def describe_provider(self):
        return self.provider

    @hookimpl
    def handle_question(self, request, answer, state):
        self.answers[request.id] = answer
        state.answered.set()
        return []

    def declare(self, **fields):
        self.provider = attrs.evolve(self.provider, **fields)

    def options(self, **more):
        return {"cwd": self.folder, "plugins": [self], "env": {"HOME": str(self.home)}, **more}

    def events(self, *steps, **options):
        self.steps, self.answers = steps, {}
        with hagicode.sync.open_session("puppet", **self.options(**options)) as session, session.stream("Go.") as turn:
            return list(turn)

    @property
    def allowed(self):
        return [id for id, answer in self.answers.items() if isinstance(answer, Allow)]

    def verdicts(self, rules, requests):
        """For each: "allow" or "deny" by the rules, "ask" if the handler got it, or "none" for no opinion."""
        ids = map(str, itertools.count())
        steps = [self.request(request, next(ids)) for request in requests]
        events = self.events(*steps, rules=rules, permissions="allow", on_permission=lambda request: True)
        assert events[-1].result.status == "completed", events[-1].result.error
        self.resolved = [event for event in events if isinstance(event, RequestResolved)]
        by_plugin = {"allowed": "allow", "denied": "deny"}
        return [
            {"plugin": by_plugin[event.outcome], "handler": "ask"}.get(event.decided_by, "none")
            for event in self.resolved
        ]

    def verdict(self, rules, request):
        (verdict,) = self.verdicts(rules, [request])
        return verdict

    def check(self, rules, **expected):
        """Each keyword is a verdict, with the requests that must get it."""
        cases = [(verdict, request) for verdict, requests in expected.items() for request in requests]
        actual = self.verdicts(rules, [request for _, request in cases])
        wrong = [f"{r!r:.200}: {got}, not {v}" for (v, r), got in zip(cases, actual, strict=True) if got != v]
        assert not wrong, "\n".join(wrong)

    @staticmethod
    def request(request, id):
        """From a command, or from a request's fields."""
        fields = {"kind": "execute", "command": request} if isinstance(request, str) else request
        return PermissionRequest(id, id, **{"tool": "tool", **fields})

    def make(self, *names):
        for name in names:
            (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{name}\n")


@pytest.fixture
def puppet(tmp_path):
    for name in ("project", "home"):
        (tmp_path / name).mkdir()
    return Puppet(tmp_path.resolve() / "project", tmp_path.resolve() / "home")
