"""Reads a conversation as Claude Code, Codex and Gemini draw it: blocks that start with a glyph in the margin."""

import re
from collections.abc import Sequence

import attrs

from hagicode_observe._states import Reading, Reason, State

RUNNING = Reading(State.RUNNING, confidence="medium")
STARTING_UP = Reading(State.READY, confidence="low")


def waiting(reason: Reason | None = None) -> Reading:
    return Reading(State.WAITING_FOR_USER, reason, confidence="medium")


def ended(reason: Reason | None = None, *, message: str | None = None, answer: str | None = None) -> Reading:
    return Reading(State.TURN_COMPLETE_WAITING, reason, confidence="medium", message=message, answer=answer)


def last_match(pattern: str, rows: Sequence[str]) -> int:
    """The number of the last row that starts with `pattern`, or -1."""
    matches = re.compile(pattern).match
    return next((number for number in reversed(range(len(rows))) if matches(rows[number])), -1)


@attrs.frozen(kw_only=True)
class Layout:
    """Patterns for the first row of each kind of block. A `trailer` is indented like an answer, but is none."""

    prompt: str
    answer: str
    failure: str
    interruption: str
    trailer: str

    def read(self, rows: Sequence[str]) -> Reading:
        """How the last turn in `rows` ended. Nothing above its prompt is looked at."""
        turn = rows[last_match(self.prompt, rows) + 1 :]
        answer, failure = last_match(self.answer, turn), last_match(self.failure, turn)
        if last_match(self.interruption, turn) >= max(answer, failure, 0):
            return ended("interrupted")
        if failure >= max(answer, 0):
            return ended("turn_failed", message=" ".join(self._block(turn[failure:]).split()))
        return ended(answer=self._block(turn[answer:])) if answer >= 0 else Reading(State.READY, confidence="medium")

    def _block(self, rows: Sequence[str]) -> str:
        block = [rows[0][2:]]
        for row in rows[1:]:
            if row[:2].strip() or re.match(self.trailer, row):
                break
            block.append(row[2:])
        return "\n".join(block).strip()
