"""The recording of a plain turn, played badly."""

import time
from pathlib import Path

import anyio
import pytest

from hagicode import Event, SessionStarted, TextDelta, Unrecognized
from hagicode_testing._agent import Agent
from hagicode_testing._player import DIED
from hagicode_testing._scenarios.base import Scenarios, of, result_of, speech
from hagicode_testing._scenarios.conversation import GREETING, GREETING_PROMPT

_LAST_WORD = GREETING.split()[-1]


def _essence(events: list[Event]) -> list[object]:
    """Without the ids that the host picks anew, and the notices whose turn depends on timing."""
    kept = [event for event in events[:-1] if event.type not in ("notice", "unrecognized")]
    return [event.type if isinstance(event, SessionStarted) else event for event in kept]


class FaultScenarios(Scenarios):
    @pytest.mark.replay
    async def test_chunking_changes_nothing(self, agent: Agent, transcripts: Path) -> None:
        runs = []
        for chunk in (None, 7):
            with agent.replaying(transcripts / "text.jsonl", chunk=chunk):
                runs.append(await agent.events(GREETING_PROMPT))
        assert _essence(runs[0]) == _essence(runs[1]) and speech(runs[1]) == GREETING

    @pytest.mark.replay
    async def test_unknown_frames_pass(self, agent: Agent, transcripts: Path) -> None:
        stranger = {"type": "from_the_future", "method": "from/the/future", "params": {}}
        with agent.replaying(transcripts / "text.jsonl", strangers=[stranger, {}, [1]]):
            events = await agent.events(GREETING_PROMPT)
        assert (result_of(events).status, speech(events)) == ("completed", GREETING)
        assert Unrecognized(stranger) in events

    @pytest.mark.replay
    async def test_death_fails_the_turn(self, agent: Agent, transcripts: Path) -> None:
        with agent.replaying(transcripts / "text.jsonl", fault="die", fault_at=_LAST_WORD):
            error = result_of(await agent.events(GREETING_PROMPT)).error
        assert error and (error.kind, error.exit_code) == ("crashed", DIED) and "died on purpose" in error.stderr

    @pytest.mark.replay
    async def test_a_hung_cli_is_stopped(self, agent: Agent, transcripts: Path) -> None:
        with agent.replaying(transcripts / "text.jsonl", fault="hang", fault_at=_LAST_WORD):
            async with agent.session() as session:
                async with session.stream(GREETING_PROMPT) as turn:
                    await anyio.sleep(0.1)
                    asked_at = time.monotonic()
                assert time.monotonic() - asked_at < 3
                events = [event async for event in turn]
        assert turn.result.status == "cancelled" and _LAST_WORD not in "".join(d.text for d in of(TextDelta, events))
