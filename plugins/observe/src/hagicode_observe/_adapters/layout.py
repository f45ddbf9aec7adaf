"""Reads a conversation as Claude Code, Codex and Gemini draw it: blocks that start with a glyph in the margin."""

import itertools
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
            return ended("turn_failed", message=" ".join(self._block(turn[failure:])[0].split()))
        if answer < 0:
            return Reading(State.READY, confidence="medium")
        text, is_whole = self._block(turn[answer:])
        return ended(answer=text if is_whole else None)

    def _block(self, rows: Sequence[str]) -> tuple[str, bool]:
        """Its text, and whether that is surely all: a trailer stands apart or hangs from it, and no text follows it."""
        block = [rows[0], *itertools.takewhile(lambda row: not row[:2].strip(), rows[1:])]
        is_trailer = re.compile(self.trailer).match
        end = next((number for number in range(1, len(block)) if is_trailer(block[number])), len(block))
        is_apart = end == len(block) or not block[end - 1] or block[end].startswith(("  └", "  ⎿"))
        is_whole = is_apart and all(map(is_trailer, filter(None, block[end:])))
        return "\n".join(row[2:] for row in block[:end]).strip(), is_whole
