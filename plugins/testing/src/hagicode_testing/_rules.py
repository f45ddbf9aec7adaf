"""The rules that every turn and every mapper must keep."""

import copy
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any

import hagicode
from hagicode import Event
from hagicode.plugin import Frame, Mapped, hookimpl

_ODD_VALUES: list[Any] = [None, True, -1, 2**70, 1.5, "", "x", [], [None], [[]], [{}], {}, {"type": {}}, {"": []}]
_MUTANTS_A_FRAME = 12


def broken_rules(events: Sequence[Event]) -> list[str]:
    """What is wrong with one whole turn's events; nothing if they keep the rules."""
    problems = []
    if [index for index, event in enumerate(events) if isinstance(event, hagicode.TurnEnded)] != [len(events) - 1]:
        problems.append("TurnEnded must come last, exactly once")

    def ids(*classes: type[Any]) -> Counter[str]:
        return Counter(event.id for event in events if isinstance(event, classes))

    calls, requests = ids(hagicode.ToolCall), ids(hagicode.PermissionRequest, hagicode.QuestionRequest)
    if calls != ids(hagicode.ToolResult) or max(calls.values(), default=1) > 1:
        problems.append("every tool call must have its own id and one result")
    if requests != ids(hagicode.RequestResolved):
        problems.append("every request must be resolved once")
    return [*problems, *_disagreements(events), *(problem for event in events for problem in _unstorable(event))]


def _disagreements(events: Sequence[Event]) -> Iterator[str]:
    spoken: defaultdict[str | None, str] = defaultdict(str)
    for event in events:
        if isinstance(event, hagicode.TextDelta):
            spoken[event.parent_id] += event.text
        elif isinstance(event, hagicode.TextDiscarded):
            if not spoken[event.parent_id].endswith(event.text):
                yield f"only a tail of the streamed text can be discarded, not {event.text[:80]!r}"
            spoken[event.parent_id] = spoken[event.parent_id].removesuffix(event.text)
        elif isinstance(event, hagicode.TurnEnded) and not spoken[None].endswith(event.result.text):
            yield "the result's text must be a tail of the deltas, less what is discarded"


def _unstorable(event: Event) -> Iterator[str]:
    if isinstance(event, hagicode.TurnEnded) and event.result.output is not None:
        return  # The caller's own type comes back as plain JSON.
    try:
        if hagicode.event_from_json(hagicode.event_to_json(event)) == event:
            return
    except (hagicode.HagicodeError, TypeError, AttributeError):
        pass
    yield f"a field has the wrong type, so the event does not survive JSON: {str(event)[:300]}"


class TurnRules:
    """A plugin that checks each turn."""

    def __init__(self) -> None:
        self.problems: list[str] = []

    @hookimpl
    def watch_turn(self) -> Callable[[Event], None]:
        events: list[Event] = []

        def watch(event: Event) -> None:
            events.append(event)
            if isinstance(event, hagicode.TurnEnded):
                self.problems += broken_rules(events)

        return watch


def _mutant(value: Any, chance: random.Random) -> Any:
    """`value` with one part, at any depth, left out or replaced."""
    if not isinstance(value, dict | list) or not value:
        return copy.deepcopy(chance.choice(_ODD_VALUES))
    changed = copy.copy(value)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    nested = [k for k, v in value.items() if v and isinstance(v, dict | list)] if isinstance(value, dict) else []
    if nested and chance.random() < 0.5:
        key = chance.choice(nested)
    if (roll := chance.random()) < 0.1:
        del changed[key]
    else:
        changed[key] = _mutant(value[key] if roll < 0.85 else None, chance)
    return changed


class MapperFuzz:
    """A plugin that shows the mapper damaged copies of each frame, with a copy of its state. Seeded."""

    def __init__(self, map_event: Callable[..., Iterable[Mapped] | None], seed: str) -> None:
        self.problems: list[str] = []
        self._map, self._chance = map_event, random.Random(seed)

    @hookimpl(wrapper=True)
    def map_event(self, frame: Frame, state: Any) -> Generator[None, Any, Any]:
        options = getattr(state, "options", None)  # Frozen, and may hold handlers that cannot be copied.
        for number in range(_MUTANTS_A_FRAME if frame and not self.problems else 0):
            if number % 4 == 0:
                scrap = copy.deepcopy(state, {id(options): options})
            mutant = _mutant(frame, self._chance)
            try:
                items = list(self._map(frame=mutant, state=scrap) or ())
            except Exception as error:
                self.problems.append(f"map_event raised {error!r} for {str(mutant)[:1500]}")
                break
            self.problems += [problem for item in items if isinstance(item, Event) for problem in _unstorable(item)]
        return (yield)
