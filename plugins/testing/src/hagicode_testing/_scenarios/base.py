import contextlib
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import pytest

from hagicode import Event, RequestResolved, Result, TextDelta, TextDiscarded, TurnEnded, Unsupported
from hagicode_testing._agent import Agent
from hagicode_testing._script import Call

E = TypeVar("E", bound=Event)

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def of(kind: type[E], events: Sequence[Event]) -> list[E]:
    return [event for event in events if isinstance(event, kind)]


def result_of(events: Sequence[Event]) -> Result:
    return of(TurnEnded, events)[0].result


def speech(events: Sequence[Event]) -> str:
    """The deltas, less what is discarded."""
    text = ""
    for event in events:
        if isinstance(event, TextDelta) and event.parent_id is None:
            text += event.text
        elif isinstance(event, TextDiscarded) and event.parent_id is None:
            text = text.removesuffix(event.text)
    return text


def outcomes(events: Sequence[Event]) -> list[str]:
    return [resolved.outcome for resolved in of(RequestResolved, events)]


async def lacks(agent: Agent, capability: str, **options: Any) -> bool:
    """Whether the provider lacks `capability`. If so, `options` must be refused."""
    if agent.can(capability):
        return False
    with pytest.raises(Unsupported):
        await agent.run("Never sent.", **options)
    return True


class Scenarios:
    provider: ClassVar[str]
    default_model: ClassVar[str | None] = None
    """The model that the CLI picks by itself, where `Offline` names another."""

    def with_default_model(self, agent: Agent) -> dict[str, Any]:
        """The options under which the CLI uses its own default model."""
        return {"model": self.default_model} if self.default_model else {}

    def unknown_id(self) -> str:
        """An id of the CLI's own form that it has never seen."""
        return str(uuid.uuid4())

    def gated(self, agent: Agent, command: str) -> Call:
        """A call of `command` that the CLI asks about. Override it for a CLI that asks only about some commands."""
        return agent.shell(command)

    def unattended(self, agent: Agent) -> dict[str, Any]:
        """The options under which commands run."""
        return {"permissions": "allow"} if agent.can("permissions") else {}


def make_link(path: Path, target: str) -> Path:
    """Skips the scenario on a Windows that does not let this user make one."""
    with contextlib.suppress(OSError) if sys.platform == "win32" else contextlib.nullcontext():
        path.symlink_to(target, target_is_directory=(path.parent / target).is_dir())
    if not path.is_symlink():
        pytest.skip("No symbolic link can be made here")
    return path
