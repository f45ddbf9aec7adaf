"""The `agent` and `fake_agent` fixtures, and the switches that choose between recordings and real CLIs."""

import contextlib
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from hagicode_testing._agent import Agent
from hagicode_testing._fake import FakeAgent
from hagicode_testing._model import ScriptedModel

pytest.register_assert_rewrite("hagicode_testing._scenarios")

_MARKERS = (
    "real: needs a real CLI, so it runs only with --real",
    "replay: works on recordings only, so it does not run with --real",
    "smoke: one of the few real scenarios of a quick run",
    "added: a scenario that an existing suite may not have recorded; it skips until then",
)
_HAS_SKIPPED = pytest.StashKey[bool]()


class _CutShort(Exception):
    """Tells a replay that its test skipped, so that it does not miss the rest of the recording."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hagicode")
    group.addoption("--real", action="store_true", help="run the real CLIs against the scripted model")
    group.addoption("--record", action="store_true", help="with --real: write the transcripts anew")
    group.addoption("--trio", action="store_true", help="with --real: run on trio as well as on asyncio")
    group.addoption("--confine", action="store_true", help="with --real: run the conformance suites with confine=")
    parser.addini("hagicode_strict", "no scenario skips, and each replay must be exact", type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("--record") and not config.getoption("--real"):
        raise pytest.UsageError("--record needs --real: only a real CLI can be recorded.")
    if config.getoption("--confine") and (config.getoption("--record") or not config.getoption("--real")):
        raise pytest.UsageError("--confine needs --real, and does not go with --record.")
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)


def _parameters(item: pytest.Item) -> dict[str, Any]:
    return dict(getattr(getattr(item, "callspec", None), "params", {}))


def _is_wanted(item: pytest.Item, config: pytest.Config) -> bool:
    needs_cli = item.get_closest_marker("real") is not None
    if not config.getoption("--real"):
        return not needs_cli
    if _parameters(item).get("anyio_backend") == "trio" and not config.getoption("--trio"):
        return False
    if config.getoption("--confine") and not _is_scenario(item):
        return False
    return needs_cli or (_uses_agent_fixture(item) and not item.get_closest_marker("replay"))


def _is_scenario(item: pytest.Item) -> bool:
    """Whether it is of the conformance suite, also where a provider's class overrides it."""
    bases = getattr(getattr(item, "cls", None), "__mro__", ())
    name = getattr(item, "originalname", "")
    return any(base.__module__.startswith("hagicode_testing.") and name in vars(base) for base in bases)


def _uses_agent_fixture(item: pytest.Item) -> bool:
    """A plain parameter named `agent` counts among the fixture names too, but brings no `transcripts`."""
    return {"agent", "transcripts"} <= set(getattr(item, "fixturenames", ()))


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    config.hook.pytest_deselected(items=[item for item in items if not _is_wanted(item, config)])
    items[:] = [item for item in items if _is_wanted(item, config)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    item.stash[_HAS_SKIPPED] = report.skipped
    return report


def _setting(request: pytest.FixtureRequest, name: str, default: Any = None) -> Any:
    return getattr(request.cls, name.lower(), getattr(request.module, name, default))


@pytest.fixture
def transcripts(request: pytest.FixtureRequest) -> Path:
    """The folder of this test's recordings."""
    return request.path.parent / "transcripts" / (_setting(request, "COMMAND") or "")


def _transcript_name(item: pytest.Item) -> str:
    name, _, ids = item.name.removeprefix("test_").removesuffix("]").partition("[")
    words = [word for word in re.split(r"[^\w.]+", ids) if word not in ("", "asyncio", "trio")]
    return "-".join([name, *words]) + ".jsonl"


def _confine(agent: Agent) -> None:
    try:
        from hagicode_confine import probe  # noqa: PLC0415
    except ImportError:
        raise pytest.UsageError("--confine needs hagicode-confine. Install it.") from None
    if problem := probe().problem:
        pytest.skip(problem)
    agent._defaults["confine"] = agent.sandbox.confinement()


@pytest.fixture
def agent(request: pytest.FixtureRequest, tmp_path: Path, transcripts: Path) -> Iterator[Agent]:
    """The provider named by the class's `provider`, the module's `PROVIDER`, or an indirect parameter."""
    name = getattr(request, "param", None) or _setting(request, "PROVIDER")
    if name is None:
        raise pytest.UsageError("The agent fixture needs `PROVIDER = ...` in the module, or `provider` in the class.")
    item, is_real = request.node, request.config.getoption("--real")
    transcript = transcripts / _transcript_name(item)
    on_trio = _parameters(item).get("anyio_backend") == "trio"
    is_strict, is_recording = request.config.getini("hagicode_strict"), request.config.getoption("--record")
    is_added = item.get_closest_marker("added") is not None
    if is_added and not (transcript.exists() or is_strict or is_recording):
        pytest.skip("This scenario is new. Record it with `pytest --real --record`.")
    with contextlib.suppress(_CutShort), contextlib.ExitStack() as stack:
        model = stack.enter_context(ScriptedModel())
        plugins = _setting(request, "PLUGINS", ())
        agent = Agent(name, tmp_path, model, command=_setting(request, "COMMAND"), is_real=is_real, plugins=plugins)
        if request.config.getoption("--confine"):
            _confine(agent)
        # Not on trio, so that the core's direct call of the mapper is tested too.
        stack.enter_context(agent._checked(fuzz_seed=None if is_real or on_trio else item.name))
        if not is_real and transcript.exists():
            stack.enter_context(agent.replaying(transcript, exact=is_strict))
        elif not is_real:
            stack.enter_context(agent._unrecorded(transcript))
        elif is_recording and not on_trio and not item.get_closest_marker("real"):
            stack.enter_context(agent._recording(transcript, keep_empty=is_added))  # Or it would skip for ever.
        yield agent
        if not is_real and item.stash.get(_HAS_SKIPPED, False):
            raise _CutShort


@pytest.fixture
def fake_agent(tmp_path_factory: pytest.TempPathFactory) -> Iterator[FakeAgent]:
    """Puts a scripted agent in the place of every provider, so that the code under test needs no change."""
    with (fake := FakeAgent()).installed(tmp_path_factory.mktemp("fake-agent")):
        yield fake
