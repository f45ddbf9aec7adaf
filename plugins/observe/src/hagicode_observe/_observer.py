"""Decides an agent's state from its sources. No I/O: bytes and hook payloads go in, changes come out."""

import math
import time
import typing
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from hagicode import InvalidOption
from hagicode_observe._adapters import find_adapter
from hagicode_observe._adapters.base import Adapter
from hagicode_observe._screen import Emulator
from hagicode_observe._sources import Sources, Word
from hagicode_observe._states import FINAL, IDLE, Change, Mode, Reading, State

# How long a change may wait for a lesser source to give its reason.
_PATIENCE_SECONDS = 0.35
# How long after a turn's end its answer, or news of its failure, may still arrive.
AFTERMATH_SECONDS = 2.0
# Codex and Gemini draw an input box first, and may then replace it with a dialog. By now they would have.
_START_UP_SECONDS = 8
MAX_SIZE = 1000


def check_size(size: tuple[int, int]) -> None:
    if len(size) != 2 or not all(isinstance(number, int) and 1 < number <= MAX_SIZE for number in size):
        raise InvalidOption(f"A terminal's size is (columns, rows), each from 2 to {MAX_SIZE}; got {size!r}.")


class Observer:
    """Follows one agent whose terminal somebody else owns. Call `tick` when the clock reaches `due`."""

    def __init__(
        self,
        agent: str | Adapter,
        on_change: Callable[[Change], object],
        *,
        mode: Mode = "hybrid",
        size: tuple[int, int] = (120, 40),
        terminal: str = "",
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if mode not in typing.get_args(Mode):
            raise InvalidOption(f"There is no mode {mode!r}. Choose from {', '.join(typing.get_args(Mode))}.")
        check_size(size)
        self._adapter = find_adapter(agent) if isinstance(agent, str) else agent
        self._on_change, self._mode, self._clock = on_change, mode, clock
        self._emulator = Emulator(*size)
        self._sources = Sources(self._adapter, mode, self._emulator)
        self._now, self._next_decision = clock(), math.inf
        self._turns = 0
        self._in_turn = False
        self._rest: Reading | None = None  # The state between turns; None until the agent is first ready.
        self._rest_since = -math.inf
        self._screen_answer: str | None = None
        self._before_prompt: Word | None = None  # The screen when a prompt was submitted, until its turn begins.
        self.current = Change(
            terminal=terminal, agent=self._adapter.name, state=State.STARTING, detector="process", time=time.time()
        )

    @property
    def due(self) -> float:
        """When to call `tick`; infinity if nothing is pending."""
        return math.inf if self.current.state in FINAL else min(self._sources.next_look, self._next_decision)

    @property
    def screen(self) -> str:
        return "\n".join(self._emulator.screen().rows)

    @property
    def title(self) -> str:
        """The window title that the agent last set."""
        return self._sources.title

    @property
    def last_answer(self) -> str | None:
        """The answer of the latest turn, if that has ended well and the answer is known whole."""
        return (self._hook_answer or self._screen_answer) if self._ended_well else None

    def feed(self, output: bytes, *, answer_queries: bool = False) -> bytes:
        """Takes the agent's output, and gives the bytes to write to its input before the output is passed on.

        Set `answer_queries` if no real terminal is there to say what it is and where its cursor stands.
        """
        self._now = self._clock()
        replies, words = self._sources.hear_output(output, self._now, answer_queries=answer_queries)
        for word in words:  # A whole turn may pass within one read.
            self._decide(word)
        self.tick()
        return replies.encode()

    def feed_hook(self, payload: Mapping[str, Any]) -> None:
        self._sources.hear_hook(payload, self._clock())
        self.tick()

    def resize(self, columns: int, rows: int) -> None:
        check_size((columns, rows))
        self._emulator.resize(columns, rows)

    def tick(self) -> None:
        self._now = self._clock()
        if self._now >= self._sources.next_look:
            self._sources.look(self._now)
        self._decide(self._sources.leader)

    def exited(self, code: int, *, expected: bool = False) -> None:
        """The process has ended. With `expected`, the host ended it, and no code is an error."""
        failed = code != 0 and not expected
        cause = f"Killed by signal {-code}" if code < 0 else f"Exit status {code}"
        state = State.ERROR if failed else State.EXITED
        self._report(Reading(state, detector="process", message=cause if failed else None), exit_code=code)

    @property
    def _ended_well(self) -> bool:
        rest = None if self._in_turn else self._rest
        return rest is not None and rest.state is State.TURN_COMPLETE_WAITING and rest.reason is None

    @property
    def _hook_answer(self) -> str | None:
        return self._sources.hook.reading.answer if self._sources.hook.reading else None

    def _has_lasted(self, since: float, seconds: float) -> bool:
        if self._now < since + seconds:
            self._next_decision = min(self._next_decision, since + seconds)
        return self._now >= since + seconds

    def _is_settled(self, since: float = -math.inf) -> bool:
        """Whether the screen has said the same for a while: a frame that is half drawn says anything."""
        return self._has_lasted(max(since, self._sources.screen.since), self._adapter.settle_seconds)

    def _shows_input_box(self, *, is_confirmed: bool) -> bool:
        screen = self._sources.screen
        if screen.reading is None or screen.state not in IDLE or not self._is_settled():
            return False
        if is_confirmed or screen.reading.confidence != "low":
            return True
        return screen.state is State.READY and self._has_lasted(screen.since, _START_UP_SECONDS)

    def _decide(self, word: Word) -> None:
        self._next_decision = math.inf
        self._is_settled()  # Whoever waits for the input box needs a tick then.
        if self.current.state in FINAL:
            return
        if word.source == "screen" and word.state is not State.RUNNING and not self._is_settled():
            return
        if word.reading is None:
            if self.current.state is State.WAITING_FOR_USER:
                self._leave_dialog(word)
        elif word.state is State.RUNNING:
            if self._rest or self._in_turn or word.reading.confidence != "low":
                self._begin_turn()
                self._report(word.reading)
            elif self.current.state is State.WAITING_FOR_USER:
                self._leave_dialog(word)
        elif word.state is State.WAITING_FOR_USER:
            self._wait_for_user(word, word.reading)
        else:
            self._come_to_rest(word, word.reading)

    def _leave_dialog(self, word: Word) -> None:
        guess = Reading(State.RUNNING if self._in_turn else State.STARTING, confidence="low", detector=word.source)
        self._report(guess if self._in_turn else self._rest or guess)

    def _begin_turn(self) -> None:
        if not self._in_turn:
            self._turns += 1
            self._in_turn, self._screen_answer, self._before_prompt = True, None, None
            self._sources.begin_turn()

    def _catch_up(self, evidence: Reading) -> None:
        """Every turn starts with `running`, even if no source showed that."""
        if not self._in_turn:
            self._begin_turn()
            self._report(Reading(State.RUNNING, confidence=evidence.confidence, detector=evidence.detector))

    def _wait_for_user(self, word: Word, reading: Reading) -> None:
        if reading.reason is None and word.source == "title":
            self._sources.look(self._now)
            others = (self._sources.screen.reading, self._sources.hook.reading)
            reason = next((other.reason for other in others if other and other.state is reading.state), None)
            if reason is None and self.current.state is State.WAITING_FOR_USER:
                return
            if reason is None and not self._has_lasted(word.since, _PATIENCE_SECONDS):
                return
            reading = attrs.evolve(reading, reason=reason)
        if self._before_prompt or (self._rest and reading.reason and word.source != "status"):
            self._catch_up(reading)
        self._report(reading)

    def _come_to_rest(self, word: Word, reading: Reading) -> None:
        screen = self._sources.screen
        is_sure = self._mode == "config" or (word.source in ("status", "hook") and (self._rest or self._in_turn))
        if screen.reading and screen.state is State.WAITING_FOR_USER and not is_sure:
            if self._is_settled(word.since):
                self._wait_for_user(screen, screen.reading)
            return
        if (witness := self._witness_of_missed_turn(word)) and witness.reading:
            word, reading = witness, witness.reading
            self._catch_up(reading)
        if self._in_turn:
            if ending := self._ending(word, reading):
                self._in_turn, self._rest, self._rest_since = False, ending, self._now
                self._sources.end_turn()
                self._report(ending, is_news=True)
                self._follow_up()
        elif self._rest:
            self._follow_up()
            self._report(self._rest)
        elif self._mode == "config" or self._shows_input_box(is_confirmed=word.source == "status"):
            self._rest = Reading(State.READY, confidence=reading.confidence, detector=reading.detector)
            self._rest_since = self._now
            self._report(self._rest)

    def _witness_of_missed_turn(self, word: Word) -> Word | None:
        """A turn may begin and end between two frames of a busy interface, which then never says that it works."""
        screen, before = self._sources.screen, self._before_prompt
        if self._in_turn or self._rest is None or self._mode == "config":
            return None
        says_done = word.state is State.TURN_COMPLETE_WAITING and word.reading and word.reading.reason != "interrupted"
        if says_done and word.source == "status" and word.since > self._rest_since:
            return word
        if screen.reading is None or screen.state is not State.TURN_COMPLETE_WAITING:
            return None
        if before:
            has_had_time = word is screen or self._has_lasted(screen.since, AFTERMATH_SECONDS)
            return screen if screen.reading != before.reading and has_had_time else None
        return screen if word is screen and screen.reading.reason == "turn_failed" != self._rest.reason else None

    def _ending(self, word: Word, reading: Reading) -> Reading | None:
        """How the turn ended, or None while that is not clear."""
        hook, screen = self._sources.hook.reading, self._sources.screen
        ended = attrs.evolve(reading, state=State.TURN_COMPLETE_WAITING)
        if reading.state is State.TURN_COMPLETE_WAITING or word is screen:
            return ended
        if self._mode == "config":
            return attrs.evolve(ended, reason="interrupted")  # A new conversation began in mid-turn.
        if hook and hook.state is State.TURN_COMPLETE_WAITING and hook.confidence == "high":
            return attrs.evolve(ended, reason=hook.reason, message=hook.message)
        if screen.reading and screen.state in IDLE and self._is_settled(word.since):
            return attrs.evolve(ended, reason=screen.reading.reason, message=screen.reading.message)
        if screen.state is State.RUNNING and word.source == "title":
            return None  # A title knows nothing of background agents.
        return attrs.evolve(ended, confidence="low") if self._has_lasted(word.since, _PATIENCE_SECONDS) else None

    def _follow_up(self) -> None:
        """Takes the answer from the screen, and corrects an ending whose failure showed late."""
        rest, screen = self._rest, self._sources.screen
        if not rest or not self._ended_well or self._now > self._rest_since + AFTERMATH_SECONDS:
            return
        late = [self._sources.hook.reading] if self._sources.hook.state in IDLE else []
        if screen.reading and screen.state in IDLE and self._is_settled(self._rest_since):
            self._screen_answer = screen.reading.answer or self._screen_answer
            late += [screen.reading] if rest.confidence == "low" and not late else []
        for other in late:
            if other and other.reason and (other.confidence == "high" or rest.confidence == "low"):
                self._rest = other

    def _report(self, reading: Reading, *, exit_code: int | None = None, is_news: bool = False) -> None:
        current = self.current
        # One dialog may follow another with no work in between.
        is_news |= reading.state is State.WAITING_FOR_USER and reading.message not in (None, current.message)
        if current.state in FINAL or not (
            is_news or (reading.state, reading.reason) != (current.state, current.reason)
        ):
            return
        self.current = attrs.evolve(
            current,
            state=reading.state,
            reason=reading.reason,
            detector=reading.detector or "hook",
            confidence=reading.confidence,
            message=reading.message,
            exit_code=exit_code,
            time=time.time(),
        )
        self._on_change(self.current)


class DrivenObserver(Observer):
    """Adds what only the one who types needs to know."""

    @property
    def emulator(self) -> Emulator:
        return self._emulator

    @property
    def turns(self) -> int:
        return self._turns

    def awaits_answer(self, *, by_hook: bool) -> bool:
        return self._ended_well and not (self._hook_answer or (self._screen_answer and not by_hook))

    def takes_prompt(self) -> bool:
        # The input box must be in sight: on a dialog, Enter would agree to something.
        is_idle = self.current.state in IDLE
        cannot_know = self._mode == "config" and self.current.state is State.STARTING  # Codex has no hook for it.
        return (is_idle or cannot_know) and self._shows_input_box(is_confirmed=is_idle)

    def shows_dialog(self) -> bool:
        self._sources.look(self._clock())
        return State.WAITING_FOR_USER in (self.current.state, self._sources.screen.state)

    def expect_turn(self) -> None:
        self._before_prompt = self._sources.screen
